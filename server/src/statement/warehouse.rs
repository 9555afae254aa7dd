//! Runs CREATE, ALTER and DROP WAREHOUSE. The catalog decides who may.

use tarn_planner::warehouse::{Verb, WarehouseStatement};
use tarn_storage::WarehouseLimits;
use tarn_types::{Error, Result, SqlState};

use super::Outcome;
use super::ddl::step::step;
use crate::session::Session;

const HIGHEST_WEIGHT: u32 = 10_000;
const LEAST_MEMORY: u64 = 1 << 20;

pub async fn execute(session: &mut Session, statement: WarehouseStatement) -> Result<Outcome> {
    let WarehouseStatement { verb, name, is_conditional, options } = statement;
    let (tag, excused) = match verb {
        Verb::Create => ("CREATE WAREHOUSE", SqlState::DUPLICATE_OBJECT),
        Verb::Alter => ("ALTER WAREHOUSE", SqlState::UNDEFINED_OBJECT),
        Verb::Drop => ("DROP WAREHOUSE", SqlState::UNDEFINED_OBJECT),
    };
    session.work().lock().check_not_read_only(tag)?;
    step(session, move |step| {
        let changed = |old| options.iter().try_fold(old, |limits, (name, value)| with(limits, name, value.as_deref()));
        let outcome = match verb {
            Verb::Create => step.work.create_warehouse(&name, changed(WarehouseLimits::default())?),
            Verb::Alter => step.work.alter_warehouse(&name, changed),
            Verb::Drop => step.work.drop_warehouse(&name),
        };
        outcome.or_else(|error| step.skip_if(is_conditional && error.state == excused, error))
    })
    .await?;
    Ok(Outcome::Done(tag))
}

fn with(mut limits: WarehouseLimits, option: &str, value: Option<&str>) -> Result<WarehouseLimits> {
    let invalid = |hint: String| {
        let message = format!("invalid value for option \"{option}\": \"{}\"", value.unwrap_or_default());
        Error::new(SqlState::INVALID_PARAMETER_VALUE, message).hint(hint)
    };
    let count = |most: u32| {
        let parse = |text: &str| text.parse::<u32>().ok().filter(|number| (1..=most).contains(number));
        value.map(|text| parse(text).ok_or_else(|| invalid(format!("Give an integer from 1 to {most}.")))).transpose()
    };
    let size = |text: &str| {
        let bytes = crate::cli::size(text).ok().filter(|bytes| *bytes >= LEAST_MEMORY);
        bytes.ok_or_else(|| invalid("Give a size of at least 1 MB, such as '512MB' or '4GB'.".to_owned()))
    };
    match option {
        "cpu_weight" => limits.cpu_weight = count(HIGHEST_WEIGHT)?.unwrap_or(WarehouseLimits::default().cpu_weight),
        "memory" => limits.memory = value.map(size).transpose()?,
        "max_concurrency" => limits.max_concurrency = count(i32::MAX as u32)?,
        _ => {
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unrecognized option \"{option}\""))
                .hint("The options are cpu_weight, memory and max_concurrency."));
        }
    }
    Ok(limits)
}
