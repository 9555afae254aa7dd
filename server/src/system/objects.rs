//! The schemas and relations that one statement sees, each looked for only once it is asked about.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use tarn_storage::{Entry, KeyHandle, Kind, Oid, Relation, Snapshot, Transaction};
use tarn_types::{Result, ViewDefinition};

use super::constraints::Derived;
use super::relations::{Declared, PG_CATALOG, STANDARD_SCHEMA, TARN_SCHEMA};
use crate::session::{Link, Work};

/// How many logs are read at once.
const LOGS_IN_FLIGHT: usize = 16;

/// A table, a view or an index.
pub struct Class {
    pub oid: Oid,
    pub schema_oid: Oid,
    pub schema: String,
    pub name: String,
    pub kind: Kind,
    pub declared: Option<&'static Declared>,
}

impl Class {
    pub fn kind_code(&self) -> char {
        match self.kind {
            Kind::Table => 'r',
            Kind::View => 'v',
            Kind::Index => 'i',
        }
    }

    /// A user's table or view has a row type, with the same OID.
    pub fn row_type(&self) -> Option<Oid> {
        (self.kind != Kind::Index && self.declared.is_none()).then_some(self.oid)
    }

    fn system() -> &'static [Arc<Self>] {
        static ALL: LazyLock<Vec<Arc<Class>>> = LazyLock::new(|| {
            Declared::all().iter().filter(|it| it.schema != TARN_SCHEMA).map(Class::declared).collect()
        });
        &ALL
    }

    fn declared(relation: &'static Declared) -> Arc<Self> {
        Arc::new(Self {
            oid: relation.oid,
            schema_oid: relation.schema.oid,
            schema: relation.schema.name.to_owned(),
            name: relation.name.to_owned(),
            kind: if relation.is_view { Kind::View } else { Kind::Table },
            declared: Some(relation),
        })
    }

    pub(super) fn entry(&self) -> Entry {
        Entry { oid: self.oid, schema: self.schema.clone(), name: self.name.clone(), kind: self.kind }
    }

    fn place(&self) -> (&str, &str) {
        (&self.schema, &self.name)
    }
}

struct Listing {
    /// By schema and name.
    classes: Vec<Arc<Class>>,
    positions: HashMap<Oid, usize>,
}

pub struct Objects {
    pub work: Work,
    pub session: Arc<Link>,
    /// A copy of the transaction, so that no lock is held while the store is asked.
    lake: OnceLock<Result<Transaction>>,
    listing: OnceLock<Result<Listing>>,
    keys: OnceLock<Vec<(Oid, KeyHandle)>>,
    pub(super) path: OnceLock<Vec<String>>,
    /// The constraints that have been given OIDs.
    pub(super) derived: Mutex<HashMap<Oid, Derived>>,
}

impl fmt::Debug for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Objects")
    }
}

impl Objects {
    pub fn new(work: Work, session: Arc<Link>) -> Arc<Self> {
        let (lake, listing, keys, path) = Default::default();
        Arc::new(Self { work, session, lake, listing, keys, path, derived: Mutex::default() })
    }

    pub fn lake(&self) -> Result<&Transaction> {
        self.lake.get_or_init(|| self.work.lock().refreshed()).as_ref().map_err(Clone::clone)
    }

    fn listing(&self) -> Result<&Listing> {
        let list = || {
            let lake = self.lake()?;
            let mut classes: Vec<_> = lake.relations()?.into_iter().map(|entry| class(lake, entry)).collect();
            classes.extend_from_slice(Class::system());
            classes.sort_unstable_by(|a, b| a.place().cmp(&b.place()));
            Ok(Listing { positions: classes.iter().map(|class| class.oid).zip(0..).collect(), classes })
        };
        self.listing.get_or_init(list).as_ref().map_err(Clone::clone)
    }

    pub fn classes(&self) -> Result<&[Arc<Class>]> {
        Ok(&self.listing()?.classes)
    }

    pub fn classes_called(&self, name: &str) -> Result<Vec<Arc<Class>>> {
        let (lake, is_called) = (self.lake()?, |class: &&Arc<Class>| class.name == name);
        if self.listing.get().is_some() {
            return Ok(self.classes()?.iter().filter(is_called).cloned().collect());
        }
        let own = lake.relations_called(Some(name))?.into_iter().map(|entry| class(lake, entry));
        Ok(own.chain(Class::system().iter().filter(is_called).cloned()).collect())
    }

    pub fn classes_among(&self, oids: &[Oid]) -> Result<Vec<Arc<Class>>> {
        oids.iter().filter_map(|&oid| self.class(oid).transpose()).collect()
    }

    pub fn class(&self, oid: Oid) -> Result<Option<Arc<Class>>> {
        if self.listing.get().is_none() {
            let lake = self.lake()?;
            let known = lake.known_relation(oid)?.map(|entry| class(lake, entry));
            if known.is_some() || !lake.may_be_discovered(oid) {
                return Ok(known.or_else(|| Declared::with_oid(oid).map(Class::declared)));
            }
        }
        let listing = self.listing()?;
        let listed = listing.positions.get(&oid).map(|&position| Arc::clone(&listing.classes[position]));
        Ok(listed.or_else(|| Declared::with_oid(oid).map(Class::declared)))
    }

    /// The OID of the relation with exactly this name.
    pub fn named(&self, schema: &str, name: &str) -> Result<Option<Oid>> {
        if [PG_CATALOG.name, STANDARD_SCHEMA.name].contains(&schema) {
            return Ok(Declared::named(schema, name).map(|relation| relation.oid));
        }
        if let Some(Ok(Listing { classes, .. })) = self.listing.get() {
            let found = classes.binary_search_by(|class| class.place().cmp(&(schema, name)));
            return Ok(found.ok().map(|position| classes[position].oid));
        }
        Ok(self.lake()?.relation_named(schema, name)?.map(|entry| entry.oid))
    }

    /// The schemas, or at least those `among` some OIDs.
    pub fn schemas(&self, among: Option<&[Oid]>) -> Result<Vec<(Oid, String)>> {
        let lake = self.lake()?;
        let mut schemas = [PG_CATALOG, STANDARD_SCHEMA].map(|schema| (schema.oid, schema.name.to_owned())).to_vec();
        schemas.extend(lake.recorded_schemas());
        if among.is_none_or(|oids| oids.iter().any(|&oid| lake.may_be_discovered(oid))) {
            let firsts = self.classes()?.chunk_by(|a, b| a.schema_oid == b.schema_oid).map(|classes| &classes[0]);
            let discovered = firsts.filter(|class| lake.may_be_discovered(class.schema_oid));
            schemas.extend(discovered.map(|class| (class.schema_oid, class.schema.clone())));
        }
        Ok(schemas)
    }

    /// Every index and key constraint, with its table, in the order of the tables' OIDs.
    pub fn keys(&self) -> Result<&[(Oid, KeyHandle)]> {
        let lake = self.lake()?;
        Ok(self.keys.get_or_init(|| {
            let mut keys = lake.all_keys();
            keys.sort_by(|(a, first), (b, second)| (a, &first.name).cmp(&(b, &second.name)));
            keys
        }))
    }

    /// A key, with its table.
    pub fn key(&self, oid: Oid) -> Result<Option<(Arc<Class>, &KeyHandle)>> {
        let Some((table, key)) = self.keys()?.iter().find(|(_, key)| key.oid == oid) else { return Ok(None) };
        Ok(self.class(*table)?.map(|table| (table, key)))
    }

    /// A table whose log cannot be read has no snapshot, so that it fails no query of the catalogs.
    pub fn snapshot(&self, class: &Class) -> Option<Arc<Snapshot>> {
        match self.open(class, Kind::Table)? {
            Relation::Table(table) => Some(table.snapshot),
            Relation::View(_) => None,
        }
    }

    pub fn view(&self, class: &Class) -> Option<ViewDefinition> {
        match self.open(class, Kind::View)? {
            Relation::View(view) => Some(view.definition),
            Relation::Table(_) => None,
        }
    }

    pub(super) fn open(&self, class: &Class, kind: Kind) -> Option<Relation> {
        if class.kind != kind || class.declared.is_some() {
            return None;
        }
        let opened = self.lake().and_then(|lake| lake.open(class.entry()));
        opened.inspect_err(|error| tracing::debug!("the catalogs cannot describe \"{}\": {error}", class.name)).ok()
    }

    /// Reads several logs at once. The transaction keeps them for the rest of the statement.
    pub fn read_logs(&self, classes: &[Arc<Class>]) -> Result<()> {
        self.lake()?;
        let tables: Vec<_> = classes.iter().filter(|it| it.kind == Kind::Table && it.declared.is_none()).collect();
        if tables.len() > 2 {
            std::thread::scope(|scope| {
                for share in tables.chunks(tables.len().div_ceil(LOGS_IN_FLIGHT).max(2)) {
                    scope.spawn(move || share.iter().for_each(|table| drop(self.snapshot(table))));
                }
            });
        }
        Ok(())
    }
}

fn class(lake: &Transaction, Entry { oid, schema, name, kind }: Entry) -> Arc<Class> {
    Arc::new(Class { oid, schema_oid: lake.oid_of_schema(&schema), schema, name, kind, declared: None })
}
