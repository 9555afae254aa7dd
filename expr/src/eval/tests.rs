use std::sync::Arc;

use tarn_types::buffer::NullBuffer;
use tarn_types::{Batch, Dictionary, Error, Flat, Result, SqlState, Type, Value, Vector};

use crate::{Column, ColumnId, CompareOp, Evaluator, Expr, ExprKind, Predicate, ScalarFunction, Syntax, Volatility};

/// `100 / x`.
static HUNDRED_OVER: ScalarFunction = ScalarFunction {
    name: "hundred_over",
    syntax: Syntax::Function,
    volatility: Volatility::Immutable,
    strict: true,
    can_fail: true,
    kernel: |_, _| {
        Ok(Box::new(|args: &[Flat], _| {
            let divide = |&x| 100i32.checked_div(x).ok_or(Error::new(SqlState::DIVISION_BY_ZERO, "division by zero"));
            Ok(args[0].slots::<i32>().iter().map(divide).collect::<Result<Vec<_>>>()?.into())
        }))
    },
};

fn x() -> Expr {
    Expr::column(&Column { id: ColumnId(0), ty: Type::Int4 })
}

fn int(value: i32) -> Expr {
    Expr::literal(Value::I32(value), Type::Int4)
}

fn hundred_over(arg: Expr) -> Expr {
    Expr::new(ExprKind::Call(&HUNDRED_OVER), [arg], Type::Int4)
}

/// A column whose NULL slots hold zero.
fn column(values: &[Option<i32>]) -> Flat {
    let nulls: NullBuffer = values.iter().map(Option::is_some).collect();
    Flat::from(values.iter().map(|value| value.unwrap_or(0)).collect::<Vec<_>>()).with_nulls(Some(nulls))
}

fn batch(vector: impl Into<Vector>) -> Batch {
    let vector = vector.into();
    let len = vector.len();
    Batch::new(vec![vector], len)
}

fn evaluator(expr: &Expr) -> Evaluator {
    Evaluator::new(expr, &[ColumnId(0)], &Arc::default())
}

fn evaluate(expr: &Expr, batch: &Batch) -> Result<Vec<Value>> {
    let vector = evaluator(expr).evaluate(batch)?;
    Ok((0..vector.len()).map(|row| vector.get(row)).collect())
}

#[test]
fn a_live_row_raises() {
    let error = evaluate(&hundred_over(x()), &batch(column(&[Some(1), Some(0)]))).unwrap_err();
    assert_eq!(error.state, SqlState::DIVISION_BY_ZERO);
}

#[test]
fn a_null_slot_does_not_raise() {
    let values = evaluate(&hundred_over(x()), &batch(column(&[None, Some(4)])));
    assert_eq!(values.unwrap(), [Value::Null, Value::I32(25)]);
}

#[test]
fn an_inactive_row_does_not_raise() {
    let mut batch = batch(column(&[Some(0), Some(4)]));
    batch.select(vec![1]);
    assert_eq!(evaluate(&hundred_over(x()), &batch).unwrap(), [Value::I32(25)]);
    assert_eq!(evaluator(&hundred_over(x())).evaluate_in_place(&batch).unwrap().get(1), Value::I32(25));
}

#[test]
fn an_unused_dictionary_entry_does_not_raise() {
    let dictionary = Dictionary::new(column(&[Some(0), Some(50)]));
    let batch = batch(Vector::Dictionary { codes: vec![1, 1].into(), dictionary });
    assert_eq!(evaluate(&hundred_over(x()), &batch).unwrap(), [Value::I32(2), Value::I32(2)]);
}

#[test]
fn an_untaken_branch_does_not_raise() {
    let batch = batch(column(&[Some(0), Some(5), None]));
    let case = [Expr::compare(CompareOp::Eq, x(), int(0)), int(-1), hundred_over(x())];
    let values = evaluate(&Expr::new(ExprKind::Case, case, Type::Int4), &batch);
    assert_eq!(values.unwrap(), [Value::I32(-1), Value::I32(20), Value::Null]);
    let values = evaluate(&Expr::new(ExprKind::Coalesce, [x(), int(9), hundred_over(int(0))], Type::Int4), &batch);
    assert_eq!(values.unwrap(), [Value::I32(0), Value::I32(5), Value::I32(9)]);
}

#[test]
fn a_guarded_term_does_not_raise() {
    let guard = Expr::compare(CompareOp::NotEq, x(), int(0));
    let both = Expr::and([guard, Expr::compare(CompareOp::Greater, hundred_over(x()), int(10))]);
    let mut batch = batch(column(&[Some(0), Some(5), Some(50), None]));
    let expected = [Value::Bool(false), Value::Bool(true), Value::Bool(false), Value::Null];
    assert_eq!(evaluate(&both, &batch).unwrap(), expected);
    Predicate::new(&[both], &[ColumnId(0)], &Arc::default()).filter(&mut batch).unwrap();
    assert_eq!(batch.positions, Some(vec![1]));
}

#[test]
fn a_list_with_a_null_is_never_false() {
    for len in [2, 100] {
        let list = (1..len).map(Value::I32).chain([Value::Null]).collect();
        let values =
            evaluate(&Expr::new(ExprKind::InList(list), [x()], Type::Bool), &batch(column(&[Some(1), Some(0)])));
        assert_eq!(values.unwrap(), [Value::Bool(true), Value::Null]);
    }
}
