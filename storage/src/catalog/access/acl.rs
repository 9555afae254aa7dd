//! Access control lists, which work as PostgreSQL's do.

use serde::{Deserialize, Serialize};
use tarn_types::Privileges;

use super::EVERYONE;
use crate::catalog::Oid;

/// The kinds of object that have privileges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Database,
    Schema,
    Relation,
    Location,
}

/// All that one role has given another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub grantee: Oid,
    pub grantor: Oid,
    pub privileges: Privileges,
    /// Those that the grantee may pass on.
    pub grantable: Privileges,
}

/// Who owns an object, and who may do what with it.
#[derive(Clone, Debug)]
pub struct Rights {
    pub class: Class,
    pub owner: Oid,
    /// `None` until the first GRANT or REVOKE.
    pub acl: Option<Vec<Grant>>,
}

impl Class {
    /// What ALL PRIVILEGES means.
    pub fn privileges(self) -> Privileges {
        use Privileges as P;
        match self {
            Self::Database => P::CREATE | P::TEMPORARY | P::CONNECT,
            Self::Schema => P::USAGE | P::CREATE,
            Self::Relation => {
                P::INSERT | P::SELECT | P::UPDATE | P::DELETE | P::TRUNCATE | P::REFERENCES | P::TRIGGER | P::MAINTAIN
            }
            Self::Location => P::READ_FILES | P::WRITE_FILES,
        }
    }

    /// The list that a new object has.
    pub fn initial_acl(self, owner: Oid) -> Vec<Grant> {
        let own = Grant::new(owner, owner, self.privileges());
        match self {
            Self::Database => vec![Grant::new(EVERYONE, owner, Privileges::TEMPORARY | Privileges::CONNECT), own],
            _ => vec![own],
        }
    }
}

impl Grant {
    pub fn new(grantee: Oid, grantor: Oid, privileges: Privileges) -> Self {
        Self { grantee, grantor, privileges, grantable: Privileges::NONE }
    }

    fn joins_same_roles(&self, other: &Self) -> bool {
        (self.grantee, self.grantor) == (other.grantee, other.grantor)
    }
}

impl Rights {
    pub fn grants(&self) -> Vec<Grant> {
        self.acl.clone().unwrap_or_else(|| self.class.initial_acl(self.owner))
    }
}

pub(super) fn add(acl: &mut Vec<Grant>, new: Grant) {
    match acl.iter_mut().find(|old| old.joins_same_roles(&new)) {
        Some(old) => (old.privileges, old.grantable) = (old.privileges | new.privileges, old.grantable | new.grantable),
        None if new.privileges.is_empty() => {}
        None => acl.push(new),
    }
}

pub(super) fn subtract(acl: &mut Vec<Grant>, lost: Grant) {
    for old in acl.iter_mut().filter(|old| old.joins_same_roles(&lost)) {
        old.privileges = old.privileges - lost.privileges;
        old.grantable = (old.grantable - lost.grantable) & old.privileges;
    }
    acl.retain(|grant| !grant.privileges.is_empty());
}

/// What of a list goes back to the owner through a chain of grant options.
pub(super) fn supported(acl: &[Grant], owner: Oid) -> Vec<Grant> {
    let mut kept: Vec<_> = acl.iter().map(|grant| Grant::new(grant.grantee, grant.grantor, Privileges::NONE)).collect();
    loop {
        let limited = |grant: &Grant| {
            let held = kept.iter().filter(|it| it.grantee == grant.grantor).map(|it| it.grantable).collect();
            let limit = if grant.grantor == owner { grant.privileges } else { held };
            Grant { privileges: grant.privileges & limit, grantable: grant.grantable & limit, ..*grant }
        };
        let next: Vec<_> = acl.iter().map(limited).collect();
        if next == kept {
            return next.into_iter().filter(|grant| !grant.privileges.is_empty()).collect();
        }
        kept = next;
    }
}

/// The list with a new owner in the place of the old.
pub(super) fn transferred(acl: &[Grant], old: Oid, new: Oid) -> Vec<Grant> {
    let replace = |role| if role == old { new } else { role };
    let mut merged = Vec::new();
    for grant in acl {
        add(&mut merged, Grant { grantee: replace(grant.grantee), grantor: replace(grant.grantor), ..*grant });
    }
    merged
}
