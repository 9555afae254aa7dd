//! The options of the functions that read plain files.

use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, ObjectName};
use tarn_types::{FileOptions, Result, SqlState, Type, Value};

use super::Binder;

impl<'a> Binder<'a> {
    /// Each is written `name => value` or `name = value`.
    pub(super) fn file_options(&mut self, function: &ObjectName, args: &'a [FunctionArg]) -> Result<FileOptions> {
        let mut settings = Vec::new();
        for arg in args {
            let (name, value) = match arg {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => (name, value),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::BinaryOp {
                    left,
                    op: BinaryOperator::Eq,
                    right,
                })) if let ast::Expr::Identifier(name) = &**left => (name, &**right),
                _ => {
                    let message = format!("invalid arguments to {function}");
                    let error = self.error(SqlState::UNDEFINED_FUNCTION, message, function);
                    return Err(error.hint("It takes a path, and then options written as name => value."));
                }
            };
            let values = match value {
                ast::Expr::Array(list) => &list.elem[..],
                one => std::slice::from_ref(one),
            };
            for value in values {
                let text = self.fixed_value("an option", value, &Type::Text)?;
                let Some(text) = text.as_ref().and_then(Value::as_str) else {
                    return Err(self.unsupported("a parameter as an option", value));
                };
                settings.push((name.value.clone(), text.to_owned()));
            }
        }
        crate::file_options(settings).map_err(|error| self.point(error, function))
    }
}
