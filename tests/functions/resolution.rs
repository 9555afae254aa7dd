//! What binding promises the planner and the engine, beyond the right answer.

use tarn_expr::{Column, ColumnId, CompareOp, Context, Expr, ExprKind};
use tarn_functions::registry;
use tarn_types::numeric::Numeric;
use tarn_types::{Type, Value};

fn column(ty: Type) -> Expr {
    Expr::column(&Column { id: ColumnId(0), ty })
}

fn decimal(precision: u8, scale: u8) -> Type {
    Type::Decimal { precision, scale }
}

fn quoted(text: &str) -> Expr {
    Expr::literal(Value::text(text), Type::Unknown)
}

fn integer(value: i32) -> Expr {
    Expr::literal(Value::I32(value), Type::Int4)
}

fn operator(symbol: &str, left: Expr, right: Expr) -> Expr {
    registry().operator(symbol, vec![left, right], &Context::default()).unwrap()
}

#[test]
fn a_column_is_compared_with_a_literal_in_its_own_type() {
    let cases = [
        (Type::Int8, integer(24), Value::I64(24)),
        (Type::Int2, integer(24), Value::I32(24)),
        (Type::Int4, Expr::literal(Value::I64(240), decimal(3, 1)), Value::I32(24)),
        (decimal(15, 2), integer(24), Value::I64(2400)),
        (decimal(15, 2), quoted("0.050"), Value::I64(5)),
        (decimal(15, 2), Expr::literal(Numeric::new(5, 1).to_value(), Type::Numeric), Value::I64(50)),
        (Type::Varchar(Some(2)), quoted("longer"), Value::text("longer")),
        (Type::Date, quoted("1970-01-03"), Value::I32(2)),
    ];
    for (ty, literal, expected) in cases {
        let bound = registry().compare(CompareOp::Less, literal, column(ty.clone()), &Context::default()).unwrap();
        assert_eq!((bound.args[0].as_literal(), &bound.args[1]), (Some(&expected), &column(ty)));
    }
}

#[test]
fn decimal_arithmetic_can_fail_only_beyond_38_digits() {
    let share = operator("-", integer(1), column(decimal(15, 2)));
    assert_eq!(share.args[0].as_literal(), Some(&Value::I64(100)));
    let price = operator("*", column(decimal(15, 2)), share.clone());
    assert_eq!((&price.ty, price.can_fail()), (&decimal(31, 4), false));
    let charge = operator("*", price, share);
    assert_eq!((&charge.ty, charge.can_fail()), (&decimal(38, 6), true));
}

#[test]
fn like_can_fail_only_if_its_pattern_may_be_malformed() {
    let can_fail = |pattern| operator("~~", column(Type::Text), pattern).can_fail();
    assert_eq!([quoted("a%"), quoted("a\\"), column(Type::Text)].map(can_fail), [false, true, true]);
}

#[test]
fn a_parameter_takes_the_type_of_its_context() {
    let parameter = Expr::new(ExprKind::Parameter(0), [], Type::Unknown);
    for (other, expected) in [(Type::Int8, Type::Int8), (decimal(15, 2), Type::Numeric)] {
        let sum = operator("+", column(other), parameter.clone());
        assert_eq!(sum.args[1], Expr { ty: expected, ..parameter.clone() });
    }
}
