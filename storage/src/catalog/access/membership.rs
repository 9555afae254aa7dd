//! GRANT and REVOKE of roles.

use tarn_types::{Error, Result, SqlState};

use super::{Membership, SUPERUSER, denied, dependent_privileges};
use crate::catalog::{Oid, Transaction};

/// The options that a statement names. The others stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MembershipOptions {
    pub admin: Option<bool>,
    pub inherit: Option<bool>,
    pub set: Option<bool>,
}

impl MembershipOptions {
    fn applied_to(self, old: Membership) -> Membership {
        Membership {
            admin: self.admin.unwrap_or(old.admin),
            inherit: self.inherit.unwrap_or(old.inherit),
            set: self.set.unwrap_or(old.set),
            ..old
        }
    }
}

impl Transaction {
    /// Returns a notice if that changes nothing.
    pub fn grant_role(
        &mut self,
        role: Oid,
        member: Oid,
        options: MembershipOptions,
        granted_by: Option<Oid>,
    ) -> Result<Option<Error>> {
        let (grantor, roles) = (self.role_grantor("grant", role, granted_by)?, self.roles());
        let [name, member_name, grantor_name] = [role, member, grantor].map(|it| roles.name(it));
        if roles.reached(role, |_| true).contains(&member) {
            let message = format!("role \"{name}\" is a member of role \"{member_name}\"");
            return Err(Error::new(SqlState::INVALID_GRANT_OPERATION, message));
        }
        let old = self.membership(role, member, grantor);
        let inherit = roles.get(member).is_some_and(|member| member.attributes.inherit);
        let new = options.applied_to(old.unwrap_or(Membership { role, grantor, admin: false, inherit, set: true }));
        if old == Some(new) {
            let message = format!(
                "role \"{member_name}\" has already been granted membership in role \"{name}\" by role \"{grantor_name}\""
            );
            return Ok(Some(Error::new(SqlState::SUCCESSFUL_COMPLETION, message)));
        }
        self.replace_membership(member, new, true);
        self.drop_unsupported_memberships(role, false).map(|()| None)
    }

    /// With `options`, only they are taken. Returns a warning if there is no such membership.
    pub fn revoke_role(
        &mut self,
        role: Oid,
        member: Oid,
        options: MembershipOptions,
        granted_by: Option<Oid>,
        cascade: bool,
    ) -> Result<Option<Error>> {
        let grantor = self.role_grantor("revoke", role, granted_by)?;
        let Some(old) = self.membership(role, member, grantor) else {
            let [role, member, grantor] = [role, member, grantor].map(|it| self.roles().name(it));
            let message =
                format!("role \"{member}\" has not been granted membership in role \"{role}\" by role \"{grantor}\"");
            return Ok(Some(Error::new(SqlState::WARNING, message)));
        };
        self.replace_membership(member, options.applied_to(old), options != MembershipOptions::default());
        self.drop_unsupported_memberships(role, cascade).map(|()| None)
    }

    /// Checks that the role may `verb` another, and finds in whose name it does.
    fn role_grantor(&mut self, verb: &str, role: Oid, granted_by: Option<Oid>) -> Result<Oid> {
        let (roles, own) = (self.fresh_roles()?, self.role());
        let refusal = denied(format!("permission denied to {verb} role \"{}\"", roles.name(role)));
        if roles.is_superuser(role) && !roles.is_superuser(own) {
            let attribute = "the SUPERUSER attribute";
            return Err(refusal.detail(format!("Only roles with {attribute} may {verb} roles with {attribute}.")));
        }
        let grantor = match granted_by {
            Some(grantor) => Some(grantor)
                .filter(|&it| roles.has_privileges_of(own, it) && roles.is_admin(own, role))
                .filter(|&it| it == SUPERUSER || roles.holds_admin(it, role)),
            None if roles.is_superuser(own) => Some(SUPERUSER),
            None => roles.inherited(own).into_iter().find(|&it| roles.holds_admin(it, role)),
        };
        let name = roles.name(role);
        grantor
            .ok_or(refusal.detail(format!("Only roles with the ADMIN option on role \"{name}\" may {verb} this role.")))
    }

    fn membership(&self, role: Oid, member: Oid, grantor: Oid) -> Option<Membership> {
        self.roles().memberships(member).iter().copied().find(|it| (it.role, it.grantor) == (role, grantor))
    }

    /// Removes the membership that has the same role and grantor as `new`, and with `keep` puts that in its place.
    pub(super) fn replace_membership(&mut self, member: Oid, new: Membership, keep: bool) {
        self.update_role(member, |member| {
            member.member_of.retain(|it| (it.role, it.grantor) != (new.role, new.grantor));
            member.member_of.extend(keep.then_some(new));
        });
    }

    /// Each membership with its member.
    pub(super) fn all_memberships(&self) -> Vec<(Oid, Membership)> {
        self.roles().all().flat_map(|(member, it)| it.member_of.iter().map(move |it| (member, *it))).collect()
    }

    /// Those whose grantors no longer have the ADMIN option by a chain that goes back to a superuser.
    pub(super) fn drop_unsupported_memberships(&mut self, role: Oid, cascade: bool) -> Result<()> {
        let (mut unsupported, mut admins) = (self.all_memberships(), vec![SUPERUSER]);
        unsupported.retain(|(_, membership)| membership.role == role);
        while let Some(admin) = admins.pop() {
            let granted = unsupported.extract_if(.., |(_, membership)| membership.grantor == admin);
            admins.extend(granted.filter(|(_, membership)| membership.admin).map(|(member, _)| member));
        }
        if !cascade && !unsupported.is_empty() {
            return Err(dependent_privileges());
        }
        unsupported.into_iter().for_each(|(member, membership)| self.replace_membership(member, membership, false));
        Ok(())
    }
}
