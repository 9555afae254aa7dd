//! A session's settings, and how transactions keep or undo changes to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tarn_storage::{Roles, WAREHOUSE_SETTING};
use tarn_types::{Error, Result, SqlState};

use super::definitions::{DEFINITIONS, Definition, Options, Rule};
use super::identity::{Identity, User};
use super::setting_values::{boolean, choice, duration, integer, invalid, memory, on_off};

/// Each mode of a transaction, and the setting that it starts from.
const TRANSACTION_MODES: [(&str, &str); 3] = [
    ("transaction_isolation", "default_transaction_isolation"),
    ("transaction_read_only", "default_transaction_read_only"),
    ("transaction_deferrable", "default_transaction_deferrable"),
];

/// A value for every setting.
#[derive(Clone, Default)]
struct Values {
    /// What SHOW gives, by the setting's name as it is defined.
    texts: BTreeMap<String, String>,
    options: Options,
}

/// The layers share their values until one is changed, so a transaction that sets nothing copies nothing.
#[derive(Clone)]
pub struct Settings {
    /// What RESET returns to.
    initial: Arc<Values>,
    /// What a rollback returns to.
    committed: Arc<Values>,
    /// What a commit keeps: all but SET LOCAL.
    session: Arc<Values>,
    current: Arc<Values>,
    /// What the client was last told.
    reported: Arc<Values>,
}

/// The settings as they were at a savepoint.
#[derive(Clone)]
pub struct SavedSettings {
    session: Arc<Values>,
    current: Arc<Values>,
}

impl Settings {
    /// The client's `startup` values win over the user's own. Those of the user that are refused come back as warnings,
    /// so that they cannot lock it out.
    pub fn new(
        roles: &Roles,
        user: User,
        max_connections: usize,
        startup: &[(String, String)],
    ) -> Result<(Self, Vec<Error>)> {
        let mut values = Values::default();
        for definition in DEFINITIONS {
            values.assign(definition, definition.default)?;
        }
        values.texts.insert("max_connections".to_owned(), max_connections.to_string());
        let own = roles.get(user.oid).into_iter().flat_map(|role| &role.settings);
        values.assume(&Identity { session_user: user, role: None });
        let refusals = own.filter_map(|(name, value)| values.start_with(roles, name, value).err()).collect();
        for (name, value) in startup {
            values.start_with(roles, name, value)?;
        }
        let values = Arc::new(values);
        let [initial, committed, session] = std::array::from_fn(|_| Arc::clone(&values));
        Ok((Self { initial, committed, session, current: values, reported: Arc::default() }, refusals))
    }

    /// Checks a value that a role's sessions are to start with, and gives the setting's name as it is defined.
    pub fn check_default(&self, name: &str, value: Option<&str>) -> Result<String> {
        if let Some(value) = value.filter(|_| name != "role") {
            Values::clone(&self.initial).set(name, value)?;
        }
        Ok(spelling(name).to_owned())
    }

    pub(super) fn initial_identity(&self) -> &Identity {
        &self.initial.options.identity
    }

    pub(super) fn set_identity(&mut self, identity: &Identity, local: bool) {
        Values::give(&mut self.current, identity);
        if !local {
            Values::give(&mut self.session, identity);
        }
    }

    pub fn options(&self) -> &Options {
        &self.current.options
    }

    /// The setting's name as it is defined, and its value.
    pub fn get(&self, name: &str) -> Result<(&str, &str)> {
        let key = find(name).map_or_else(|| name.to_ascii_lowercase(), |definition| definition.name.to_owned());
        let entry = self.current.texts.get_key_value(&key).or_else(|| self.initial.texts.get_key_value(&key));
        entry.map(|(name, value)| (name.as_str(), value.as_str())).ok_or_else(|| unrecognized(name))
    }

    /// The name, value and description of each defined setting.
    pub fn all(&self) -> Vec<[&str; 3]> {
        DEFINITIONS.iter().map(|it| [it.name, self.current.text(it.name), it.description]).collect()
    }

    /// Each defined setting, with its value and the one to which RESET returns.
    pub fn definitions(&self) -> impl Iterator<Item = (&'static Definition, &str, &str)> {
        DEFINITIONS.iter().map(|it| (it, self.current.text(it.name), self.initial.text(it.name)))
    }

    /// With no value, the setting returns to its initial one.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let value = value.unwrap_or_else(|| self.initial.text(spelling(name)));
        Arc::make_mut(&mut self.current).set(name, value)?;
        if !local && !TRANSACTION_MODES.iter().any(|(mode, _)| *mode == name) {
            Arc::make_mut(&mut self.session).set(name, value)?;
        }
        // As in PostgreSQL, an application's own setting is empty rather than unknown once its value has been undone.
        if !self.initial.texts.contains_key(spelling(name)) {
            Arc::make_mut(&mut self.initial).set(name, "")?;
        }
        Ok(())
    }

    /// Resets everything but the identity and the modes of the current transaction.
    pub fn reset_all(&mut self) {
        let before = self.save();
        (self.session, self.current) = (Arc::clone(&self.initial), Arc::clone(&self.initial));
        self.restore_modes(&before);
        Values::give(&mut self.session, &before.session.options.identity);
        Values::give(&mut self.current, &before.current.options.identity);
    }

    pub fn save(&self) -> SavedSettings {
        SavedSettings { session: Arc::clone(&self.session), current: Arc::clone(&self.current) }
    }

    pub fn restore(&mut self, saved: &SavedSettings) {
        SavedSettings { session: self.session, current: self.current } = saved.clone();
    }

    /// Restores only the modes of the transaction.
    pub fn restore_modes(&mut self, saved: &SavedSettings) {
        for (mode, _) in TRANSACTION_MODES {
            self.set_mode(mode, saved.current.text(mode));
        }
    }

    /// Gives a new transaction the default modes.
    pub fn begin(&mut self) {
        let session = Arc::clone(&self.session);
        for (mode, default) in TRANSACTION_MODES {
            self.set_mode(mode, session.text(default));
        }
    }

    fn set_mode(&mut self, mode: &str, value: &str) {
        if self.current.text(mode) != value {
            self.set(mode, Some(value), true).expect("a mode takes the same values as its default");
        }
    }

    pub fn end(&mut self, commit: bool) {
        let kept = Arc::clone(if commit { &self.session } else { &self.committed });
        [self.committed, self.session, self.current] = std::array::from_fn(|_| Arc::clone(&kept));
    }

    /// The settings that clients track, and that have changed since the last call.
    pub fn take_reports(&mut self) -> Vec<(&'static str, String)> {
        if Arc::ptr_eq(&self.reported, &self.current) {
            return Vec::new();
        }
        let before = std::mem::replace(&mut self.reported, Arc::clone(&self.current));
        let changed = |it: &&Definition| it.reported && before.texts.get(it.name) != self.current.texts.get(it.name);
        DEFINITIONS.iter().filter(changed).map(|it| (it.name, self.current.text(it.name).to_owned())).collect()
    }
}

impl Values {
    fn give(values: &mut Arc<Self>, identity: &Identity) {
        if values.options.identity != *identity {
            Arc::make_mut(values).assume(identity);
        }
    }

    fn assume(&mut self, identity: &Identity) {
        let role = identity.role.as_ref().map_or("none", |role| &role.name).to_owned();
        let (user, is_superuser) = (identity.session_user.name.clone(), on_off(identity.current_user().is_superuser));
        let texts = [("role", role), ("session_authorization", user), ("is_superuser", is_superuser)];
        self.texts.extend(texts.map(|(name, text)| (name.to_owned(), text)));
        self.options.identity = identity.clone();
    }

    fn start_with(&mut self, roles: &Roles, name: &str, value: &str) -> Result<()> {
        if spelling(name) == WAREHOUSE_SETTING {
            roles.warehouse(value)?;
        }
        if spelling(name) != "role" {
            return self.set(name, value);
        }
        let identity = &self.options.identity;
        identity.with(roles, identity.session_user.oid, "role", value).map(|identity| self.assume(&identity))
    }

    fn text(&self, name: &str) -> &str {
        self.texts.get(name).map_or("", String::as_str)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match find(name) {
            Some(Definition { rule: Rule::Fixed, name, .. }) => {
                Err(Error::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, format!("parameter \"{name}\" cannot be changed")))
            }
            Some(definition) => self.assign(definition, value),
            // As in PostgreSQL, applications may keep values of their own under any other prefix.
            None if name.contains('.') && !name.to_ascii_lowercase().starts_with("tarn.") => {
                self.texts.insert(name.to_ascii_lowercase(), value.to_owned());
                Ok(())
            }
            None => Err(unrecognized(name)),
        }
    }

    fn assign(&mut self, definition: &Definition, value: &str) -> Result<()> {
        let checked = match definition.rule {
            Rule::Fixed => Ok(value.to_owned()),
            Rule::Switch => boolean(value).map(on_off),
            Rule::Choice { honoured, refused } => choice(value, honoured, refused).map(str::to_owned),
            Rule::Time(store) => duration(value).map(|(time, text)| {
                store(&mut self.options, Some(time).filter(|time| !time.is_zero()));
                text
            }),
            Rule::Memory => memory(value),
            Rule::Integer(least, greatest) => integer(value, least, greatest),
            Rule::Apply(apply) => apply(&mut self.options, value),
        };
        let text = checked.map_err(|refusal| invalid(definition.name, value, refusal))?;
        self.texts.insert(definition.name.to_owned(), text);
        Ok(())
    }
}

fn find(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
}

fn spelling(name: &str) -> &str {
    find(name).map_or(name, |definition| definition.name)
}

fn unrecognized(name: &str) -> Error {
    /// How the names of PostgreSQL's other settings begin.
    const OTHERS: &str = "archive_ autovacuum backslash_quote checkpoint_ constraint_exclusion cpu_ cursor_tuple_fraction \
        data_ deadlock_timeout debug_ default_ effective_ enable_ from_collapse_limit geqo hash_mem_multiplier \
        hot_standby jit_ join_collapse_limit listen_addresses log_ max_ min_ parallel_ port random_page_cost \
        seq_page_cost session_replication_role shared_ ssl tcp_ temp_ track_ vacuum_ wal_ xmlbinary";
    if !name.contains('.') && OTHERS.split(' ').any(|start| name.starts_with(start)) {
        return Error::unsupported(format_args!("the configuration parameter \"{name}\""));
    }
    Error::new(SqlState::UNDEFINED_OBJECT, format!("unrecognized configuration parameter \"{name}\""))
}
