//! The types and values of parameters.

use tarn_planner::logical::Plan;
use tarn_types::{SqlState, Type, Value};

use super::{bind, describe};

#[test]
fn a_parameter_takes_its_type_from_its_context() {
    for (sql, expected) in [
        ("SELECT $1", &[Type::Text][..]),
        ("SELECT $1 + 1, $2::date", &[Type::Int4, Type::Date]),
        ("SELECT a FROM t WHERE $1 AND c > $2", &[Type::Bool, Type::Numeric]),
        ("SELECT a FROM t WHERE d IN ($1, $2) LIMIT $3", &[Type::Date, Type::Date, Type::Int8]),
        ("SELECT a FROM t WHERE a = $1 OR $1 IS NULL", &[Type::Int4]),
        ("SELECT $1 IN (SELECT a FROM u)", &[Type::Int8]),
        ("SELECT $1 UNION SELECT 1", &[Type::Int4]),
    ] {
        assert_eq!(describe(sql, &[]).expect(sql).parameters, expected, "{sql}");
    }
}

#[test]
fn a_declared_type_is_kept() {
    let description = describe("SELECT $1 + 1, $2 + 1", &[Type::Int8, Type::Unknown]).unwrap();
    assert_eq!(description.parameters, [Type::Int8, Type::Int4]);
    assert_eq!(description.fields[0].ty, Type::Int8);
}

#[test]
fn every_parameter_needs_a_type() {
    for sql in ["SELECT $2::int", "SELECT $1 IS NULL"] {
        assert_eq!(describe(sql, &[]).unwrap_err().state, SqlState::INDETERMINATE_DATATYPE, "{sql}");
    }
}

#[test]
fn a_limit_is_computed_from_parameters() {
    let query = bind("TABLE t LIMIT $1 + 1 OFFSET $2", &[(Type::Int4, Value::I32(2)), (Type::Int8, Value::Null)]);
    assert!(matches!(*query.unwrap().plan, Plan::Limit { count: Some(3), offset: 0, .. }));
}
