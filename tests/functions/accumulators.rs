//! The accumulators' fast paths, against plain arithmetic.

use tarn_expr::{Column, ColumnId, Context, Expr, Groups};
use tarn_types::{Flat, FlatBuilder, Physical, Type, Value};

const GROUPS: usize = 4;

/// Feeds the same rows as per-row groups, as lists, and to a second accumulator that is merged in.
fn accumulate_three_times(name: &str, values: &Flat, groups: &[u32]) -> Flat {
    let (context, column) = (Context::default(), Column { id: ColumnId(0), ty: Type::Int8 });
    let call = tarn_functions::registry().aggregate(name, vec![Expr::column(&column)], &context).unwrap();
    let [mut main, mut partial] = [(); 2].map(|()| (call.function.accumulator)(&call, &context).unwrap());
    let all: Vec<u32> = (0..GROUPS as u32).collect();
    let rows_of = |&group: &u32| (0..groups.len() as u32).filter(|&row| groups[row as usize] == group).collect();
    let rows: Vec<Vec<u32>> = all.iter().map(rows_of).collect();
    let lists: Vec<(u32, &[u32])> = all.iter().copied().zip(rows.iter().map(Vec::as_slice)).collect();
    let args = std::slice::from_ref(values);
    main.grow(GROUPS);
    main.update(Groups::PerRow(groups), args).unwrap();
    main.update(Groups::Listed(&lists), args).unwrap();
    for (group, rows) in lists {
        partial.grow(1);
        partial.update(Groups::Single { rows: rows.len() }, &[values.take(rows)]).unwrap();
        main.merge(&[group], &partial.take_state()).unwrap();
    }
    main.finish().unwrap()
}

#[test]
fn every_way_of_grouping_agrees_with_wide_arithmetic() {
    let small = [Some(-7), Some(0), Some(7), Some(1 << 40)];
    let large = [Some(i64::MIN), Some(i64::MAX), Some(i64::MIN / 2), Some(1 << 57), Some(-1), None];
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..600 {
        let choices: &[Option<i64>] = [&small[..], &large[..5], &large[3..], &large[..]][round % 4];
        let rows: Vec<_> = (0..rng.usize(..40)).map(|_| choices[rng.usize(..choices.len())]).collect();
        let groups: Vec<u32> = rows.iter().map(|_| rng.u32(..GROUPS as u32)).collect();
        let mut values = FlatBuilder::new(Physical::I64);
        rows.iter().for_each(|row| values.push(&row.map_or(Value::Null, Value::I64)));
        let values = values.finish();
        let results = ["sum", "count", "min", "max"].map(|name| accumulate_three_times(name, &values, &groups));
        for group in 0..GROUPS {
            let members = rows.iter().zip(&groups).filter(|&(_, &it)| it as usize == group);
            let members = members.filter_map(|(row, _)| row.map(i128::from));
            let sum = members.clone().reduce(|a, b| a + b).map(|sum| 3 * sum);
            let expected = [sum, Some(3 * members.clone().count() as i128), members.clone().min(), members.max()];
            assert_eq!(results.each_ref().map(|it| it.get(group).as_integer()), expected, "{rows:?} in {groups:?}");
        }
    }
}
