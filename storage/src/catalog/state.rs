//! A set of objects, with the indexes that lookups need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tarn_types::Privileges;

use super::access::{Class, EVERYONE, Grant, SUPERUSER, built_in};
use super::discovery::PUBLIC;
use super::object::{Body, Object, Oid, PUBLIC_OID, ROOT};

#[derive(Clone, Default)]
pub(super) struct State {
    /// `None` until the catalog's first entry is written.
    pub lake_id: Option<String>,
    objects: BTreeMap<Oid, Arc<Object>>,
    /// By parent and lowercase name.
    names: BTreeSet<(Oid, String, Oid)>,
    /// By location.
    hidden: BTreeSet<(String, Oid)>,
}

impl State {
    /// The state of a lake that has no catalog.
    pub fn initial() -> Self {
        let mut acl = Class::Schema.initial_acl(SUPERUSER);
        acl.push(Grant::new(EVERYONE, SUPERUSER, Privileges::USAGE));
        Self::of([Object { acl: Some(acl), ..Object::named(PUBLIC_OID, ROOT, PUBLIC, Body::Schema) }])
    }

    /// The objects that every catalog has, and then these.
    pub fn of(objects: impl IntoIterator<Item = Object>) -> Self {
        let mut state = Self::default();
        built_in().chain(objects).for_each(|object| state.put(object));
        state
    }

    pub fn get(&self, oid: Oid) -> Option<&Object> {
        self.objects.get(&oid).map(Arc::as_ref)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(Arc::as_ref)
    }

    pub fn children(&self, parent: Oid) -> impl Iterator<Item = &Object> {
        let names = self.names.range((parent, String::new(), 0)..).take_while(move |(of, ..)| *of == parent);
        names.filter_map(|(.., oid)| self.get(*oid))
    }

    /// The children of `parent` that are called `name` but for case.
    pub fn namesakes(&self, parent: Oid, name: &str) -> impl Iterator<Item = &Object> + use<'_> {
        let folded = name.to_lowercase();
        self.names
            .range((parent, folded.clone(), 0)..=(parent, folded, Oid::MAX))
            .filter_map(|(.., oid)| self.get(*oid))
    }

    pub fn child(&self, parent: Oid, name: &str) -> Option<&Object> {
        self.namesakes(parent, name).find(|object| object.name() == name)
    }

    /// The ids of the Delta tables that are hidden at a location.
    pub fn hidden_at(&self, location: &str) -> Vec<Option<String>> {
        let records = self.hidden.range((location.to_owned(), 0)..=(location.to_owned(), Oid::MAX));
        let id = |(_, oid): &(String, Oid)| match &self.get(*oid)?.body {
            Body::Hidden { delta_id, .. } => Some(delta_id.clone()),
            _ => None,
        };
        records.filter_map(id).collect()
    }

    /// Adds an object, or replaces the one with its OID.
    pub fn put(&mut self, object: Object) {
        self.remove(object.oid);
        if let Some(name) = &object.name {
            self.names.insert((object.parent, name.to_lowercase(), object.oid));
        }
        if let Body::Hidden { location, .. } = &object.body {
            self.hidden.insert((location.clone(), object.oid));
        }
        self.objects.insert(object.oid, Arc::new(object));
    }

    pub fn remove(&mut self, oid: Oid) {
        let Some(object) = self.objects.remove(&oid) else { return };
        self.names.remove(&(object.parent, object.name().to_lowercase(), oid));
        if let Body::Hidden { location, .. } = &object.body {
            self.hidden.remove(&(location.clone(), oid));
        }
    }

    /// Makes to this state the changes that turned `before` into `after`, unless it has changes that clash with them.
    pub fn merged(&self, before: &Self, after: &Self, changed: &BTreeSet<Oid>) -> Option<Self> {
        let mut merged = self.clone();
        for &oid in changed {
            let (theirs, old, new) = (self.get(oid), before.get(oid), after.get(oid));
            // Two transactions may record the same discovered table or schema.
            if theirs != old && (old.is_some() || theirs != new) {
                return None;
            }
            match new {
                Some(object) => merged.put(object.clone()),
                None => merged.remove(oid),
            }
        }
        let is_unique = |object: &Object| {
            merged.namesakes(object.parent, object.name()).filter(|other| other.name == object.name).count() <= 1
        };
        let is_supported = |object: &Object| object.requirements().iter().all(|&oid| merged.get(oid).is_some());
        let is_sound =
            changed.iter().filter_map(|&oid| merged.get(oid)).all(is_unique) && merged.objects().all(is_supported);
        is_sound.then_some(merged)
    }
}
