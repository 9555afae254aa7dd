//! Functions, aggregates, operators and casts, from their declarations.

use tarn_expr::{Coercion, Volatility};
use tarn_functions::{Routine, RoutineKind, routines};
use tarn_types::{Result, Value, reg, text};

use super::built_in::INTERNAL_LANGUAGE;
use crate::system::scan::Scan;
use crate::system::{PG_CATALOG, SUPERUSER};

fn alias(routine: &Routine) -> Value {
    reg::build(routine.oid, &routine.short_name())
}

/// The `regproc` of the function with this name.
pub fn function(name: &str) -> Value {
    let found = routines().binary_search_by(|routine| routine.name.as_str().cmp(name));
    found.map_or_else(|_| reg::build(0, ""), |position| alias(&routines()[position]))
}

pub fn functions(scan: &mut Scan) -> Result<()> {
    if !scan.wants("pronamespace", PG_CATALOG.oid) {
        return Ok(());
    }
    for routine in routines() {
        let kind = match routine.kind {
            RoutineKind::Scalar | RoutineKind::SetReturning => 'f',
            RoutineKind::Aggregate | RoutineKind::OrderedSet => 'a',
            RoutineKind::Window => 'w',
        };
        let volatility = match routine.volatility {
            Volatility::Immutable => 'i',
            Volatility::Stable => 's',
            Volatility::Volatile => 'v',
        };
        let (mut row, name) = (scan.row(), routine.name.as_str());
        row.set("oid", routine.oid).set("proname", name).set("prosrc", name).set("prolang", INTERNAL_LANGUAGE);
        row.set("pronamespace", PG_CATALOG.oid).set("proowner", SUPERUSER).set("procost", 1.0).set("proparallel", 's');
        row.set("prokind", kind).set("provolatile", volatility).set("proisstrict", routine.strict);
        row.set("prorettype", routine.returns).set("proretset", routine.kind == RoutineKind::SetReturning);
        row.set("provariadic", routine.args.last().copied().filter(|_| routine.variadic).unwrap_or(0));
        row.set("pronargs", routine.args.len());
        row.set_with("proargtypes", || text::vector(routine.args.iter().map(|&ty| Value::I64(ty.into()))));
    }
    Ok(())
}

pub fn aggregates(scan: &mut Scan) -> Result<()> {
    for routine in routines() {
        let (kind, direct) = match routine.kind {
            RoutineKind::Aggregate => ('n', 0),
            RoutineKind::OrderedSet => ('o', routine.args.len().saturating_sub(1)),
            _ => continue,
        };
        let mut row = scan.row();
        row.set_with("aggfnoid", || alias(routine)).set("aggkind", kind).set("aggnumdirectargs", direct);
        row.set("aggfinalmodify", 'r').set("aggmfinalmodify", 'r');
    }
    Ok(())
}

pub fn operators(scan: &mut Scan) -> Result<()> {
    for operator in tarn_functions::operators() {
        let (kind, left, right) = match operator.args[..] {
            [right] => ('l', 0, right),
            [left, right] => ('b', left, right),
            _ => continue,
        };
        let (mut row, name) = (scan.row(), operator.name.as_str());
        row.set("oid", operator.oid)
            .set("oprname", name)
            .set("oprnamespace", PG_CATALOG.oid)
            .set("oprowner", SUPERUSER);
        row.set("oprkind", kind).set("oprleft", left).set("oprright", right).set("oprresult", operator.returns);
        row.set("oprcanmerge", name == "=").set("oprcanhash", name == "=");
    }
    Ok(())
}

pub fn casts(scan: &mut Scan) -> Result<()> {
    const FIRST_OID: u32 = 10_000;
    for ((source, target, coercion), oid) in tarn_functions::casts().into_iter().zip(FIRST_OID..) {
        let context = match coercion {
            Coercion::Implicit => 'i',
            Coercion::Assignment => 'a',
            Coercion::Explicit => 'e',
        };
        let mut row = scan.row();
        row.set("oid", oid).set("castsource", source).set("casttarget", target);
        row.set("castcontext", context).set("castmethod", 'f');
    }
    Ok(())
}
