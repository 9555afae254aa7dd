//! Access control lists. An `aclitem` is held as its text: `grantee=letters/grantor`, with `*` for a grant option.

use tarn_expr::{Context, Expr};
use tarn_macros::{scalar, table};
use tarn_types::array::{Array, ArrayBuilder};
use tarn_types::{Error, Field, Privileges, Result, SqlState, Type, ValueRef};

use crate::declare::Rows;

/// PUBLIC's name is empty.
pub fn acl_item(grantee: &str, grantor: &str, privileges: Privileges, grantable: Privileges) -> String {
    let letters =
        privileges.members().flat_map(|(it, letter, _)| [Some(letter), grantable.contains(it).then_some('*')]);
    format!("{}={}/{}", spelled(grantee), letters.flatten().collect::<String>(), spelled(grantor))
}

fn spelled(role: &str) -> String {
    let is_plain = role.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { role.to_owned() } else { format!("\"{}\"", role.replace('"', "\"\"")) }
}

/// The grantee, the letters and the grantor.
fn parts(item: &str) -> Option<[String; 3]> {
    let mut is_quoted = false;
    let parts = item.split(|c| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, '=' | '/')
    });
    let bare =
        |part: &str| part.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(part).replace("\"\"", "\"");
    parts.map(bare).collect::<Vec<_>>().try_into().ok()
}

/// Gives the list that stands for a NULL one, by the letter of a kind of object and the owner.
#[scalar(
    "acldefault(char, oid) -> aclitem[]",
    stable,
    example("acldefault('n', 6337)", "{pg_maintain=UC/pg_maintain}")
)]
fn acldefault(kind: &str, owner: u32, context: &Context, out: &mut ArrayBuilder) -> Result<()> {
    let (public, own) = match kind {
        "c" => ("", ""),
        "r" => ("", "arwdDxtm"),
        "s" => ("", "rwU"),
        "d" => ("Tc", "CTc"),
        "f" => ("X", "X"),
        "l" | "T" => ("U", "U"),
        "L" => ("", "rw"),
        "n" => ("", "UC"),
        "p" => ("", "sA"),
        "t" => ("", "C"),
        "F" | "S" => ("", "U"),
        _ => {
            return Err(Error::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("unrecognized object type abbreviation: {kind}"),
            ));
        }
    };
    let owner = spelled(&context.catalog()?.role_name(owner)?);
    for (grantee, letters) in [("", public), (&owner, own)].into_iter().filter(|(_, letters)| !letters.is_empty()) {
        out.push(format!("{grantee}={letters}/{owner}").as_str());
    }
    Ok(())
}

fn grant_columns(_: &[Expr]) -> Vec<Field> {
    let columns =
        [("grantor", Type::Oid), ("grantee", Type::Oid), ("privilege_type", Type::Text), ("is_grantable", Type::Bool)];
    columns.map(|(name, ty)| Field::new(name, ty)).into()
}

/// Gives a row for each privilege in a list: `grantor`, `grantee`, `privilege_type` and `is_grantable`.
#[table(
    "aclexplode(aclitem[]) -> any",
    specialize = grant_columns, example("privilege_type FROM aclexplode(acldefault('t', 10))", "CREATE")
)]
fn aclexplode(list: Array, context: &Context, out: &mut Rows) -> Result<()> {
    let catalog = context.catalog()?;
    for item in list.elements().filter_map(|item| item.as_str()) {
        let invalid = || Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("invalid aclitem: \"{item}\""));
        let [grantee, letters, grantor] = parts(item).ok_or_else(invalid)?;
        let roles = [catalog.role(&grantor)?, if grantee.is_empty() { 0 } else { catalog.role(&grantee)? }];
        for (_, letter, keyword) in Privileges::try_from(letters.replace('*', "")).map_err(|_| invalid())?.members() {
            roles.iter().for_each(|&role| out.push(ValueRef::I64(role.into())));
            out.push(keyword);
            out.push(ValueRef::Bool(letters.contains(&format!("{letter}*"))));
        }
    }
    Ok(())
}
