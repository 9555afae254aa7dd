//! Every encoding is compared with the plain vector that it was made from.

use std::cmp::Ordering;

use fastrand::Rng;
use tarn_types::buffer::NullBuffer;
use tarn_types::{Charset, Physical, SqlState, StringsBuilder};

use super::layout::block_rows;
use super::*;

const ROWS: usize = 2 * BATCH_ROWS + 77;

fn open(values: &Vector) -> Chunk {
    Chunk::open(encode(values).unwrap()).unwrap()
}

/// Checks `values` with no NULLs, with some, and with a block of nothing else.
fn check_with_nulls(values: &Flat, rng: &mut Rng) {
    let some: NullBuffer = (0..values.len()).map(|_| rng.u8(..5) > 0).collect();
    let first_block: NullBuffer = (0..values.len()).map(|row| row > BATCH_ROWS + 3).collect();
    for nulls in [None, Some(some), Some(first_block)] {
        check(&values.clone().with_nulls(nulls).into(), rng);
    }
}

fn check(values: &Vector, rng: &mut Rng) -> Chunk {
    let chunk = open(values);
    assert_eq!(chunk.rows(), values.len());
    for (block, rows) in block_rows(values.len()).enumerate() {
        let model: Vec<Value> = rows.map(|row| values.get(row)).collect();
        check_decode(&chunk, block, &model, rng);
        check_bounds(&chunk.bounds(block), &model);
        check_retain_range(&chunk, block, &model, rng);
    }
    chunk
}

fn check_decode(chunk: &Chunk, block: usize, model: &[Value], rng: &mut Rng) {
    let decode = |rows: Option<&[u32]>| {
        let vector = chunk.decode(block, rows);
        (0..vector.len()).map(|row| vector.get(row)).collect::<Vec<_>>()
    };
    assert_eq!(decode(None), model);
    for percent in [0, 5, 90] {
        let rows: Vec<u32> = (0..model.len() as u32).filter(|_| rng.u8(..100) < percent).collect();
        assert_eq!(decode(Some(&rows)), rows.iter().map(|&row| model[row as usize].clone()).collect::<Vec<_>>());
    }
}

fn check_bounds(bounds: &Bounds, model: &[Value]) {
    let present = || model.iter().filter(|value| !value.is_null());
    let order = |a: &&Value, b: &&Value| a.compare(b).unwrap();
    assert_eq!(bounds.may_have_nulls, model.iter().any(Value::is_null));
    assert_eq!(bounds.may_have_values, present().next().is_some());
    let sides = [
        (&bounds.min, present().min_by(order), Ordering::Less),
        (&bounds.max, present().max_by(order), Ordering::Greater),
    ];
    for (bound, exact, outwards) in sides {
        match (bound, exact) {
            (_, Some(long @ Value::Bytes(bytes))) if bytes.len() > 256 => {
                assert!(bound.as_ref().is_none_or(|bound| bound.compare(long) == Some(outwards)));
            }
            (Some(bound), Some(exact)) => assert_eq!(bound.compare(exact), Some(Ordering::Equal)),
            _ => assert_eq!(bound.as_ref(), exact),
        }
    }
}

fn check_retain_range(chunk: &Chunk, block: usize, model: &[Value], rng: &mut Rng) {
    let integer = |value: &Value| match value {
        Value::Bool(value) => Some(i64::from(*value)),
        _ => value.as_integer().map(|value| value as i64),
    };
    let is_integer =
        matches!(chunk.decode(block, None).base().physical(), Physical::Bool | Physical::I32 | Physical::I64);
    let mut pick = || integer(&model[rng.usize(..model.len())]).unwrap_or(0).saturating_add(rng.i64(-1..=1));
    let (a, b) = (pick(), pick());
    for (low, high) in [(a, b), (b, a), (a, a), (i64::MIN, a), (a, i64::MAX), (i64::MIN, i64::MAX)] {
        let before: Mask = std::array::from_fn(|_| [0, u64::MAX, rng.u64(..)][rng.usize(..3)]);
        let mut after = before;
        assert_eq!(chunk.retain_range(block, low, high, &mut after), is_integer);
        let bit = |mask: &Mask, row: usize| mask[row / 64] >> (row % 64) & 1 == 1;
        for (row, value) in model.iter().enumerate() {
            let passes = !is_integer || integer(value).is_some_and(|value| (low..=high).contains(&value));
            assert_eq!(bit(&after, row), bit(&before, row) && passes, "{value:?} in {low}..={high}");
        }
    }
}

fn column<T: tarn_types::Native>(rows: usize, value: impl FnMut(usize) -> T) -> Flat {
    (0..rows).map(value).collect::<Vec<_>>().into()
}

fn texts(texts: impl Iterator<Item = String>) -> Flat {
    let mut builder = StringsBuilder::default();
    texts.for_each(|text| builder.push_str(&text));
    builder.finish().into()
}

#[test]
fn integers_of_every_width() {
    let mut rng = Rng::with_seed(1);
    for width in 0..=64 {
        let range = u64::MAX.unbounded_shr(64 - width);
        let base = rng.i64(..=i64::MAX.wrapping_sub(range as i64));
        let values = column(BATCH_ROWS + rng.usize(1..200), |_| base.wrapping_add(rng.u64(..=range) as i64));
        check_with_nulls(&values, &mut rng);
        if width <= 32 {
            let values = column(ROWS, |_| i32::MIN.wrapping_add(rng.u64(..=range) as i32));
            check(&values.into(), &mut rng);
        }
    }
}

#[test]
fn short_columns_booleans_and_extremes() {
    let mut rng = Rng::with_seed(2);
    for rows in [0, 1, 7, 8, 63, 64, 65, BATCH_ROWS, ROWS] {
        check_with_nulls(&column(rows, |_| rng.u8(..2)), &mut rng);
        check_with_nulls(&column(rows, |row| [i64::MIN, 0, i64::MAX][row % 3]), &mut rng);
        check_with_nulls(&texts((0..rows).map(|row| row.to_string())), &mut rng);
    }
}

#[test]
fn long_runs_are_stored_once() {
    let mut rng = Rng::with_seed(3);
    let mut value = 0;
    let values = column(8 * BATCH_ROWS, |_| {
        value = if rng.u8(..150) == 0 { rng.i64(..) } else { value };
        value
    });
    check_with_nulls(&values, &mut rng);
    assert!(encode(&values.into()).unwrap().len() < 5000);
}

#[test]
fn decimals_are_narrowed_only_if_all_fit() {
    let mut rng = Rng::with_seed(4);
    let wide = column(ROWS, |row| if row == 9 { i128::MIN } else { rng.i64(..).into() });
    let narrow = wide.clone().with_nulls(Some((0..ROWS).map(|row| row != 9).collect()));
    assert_eq!(check(&narrow.into(), &mut rng).decode(0, None).base().physical(), Physical::I64);
    assert_eq!(check(&wide.into(), &mut rng).decode(1, None).base().physical(), Physical::I128);
    check_with_nulls(&column(ROWS, |_| rng.i128(..)), &mut rng);
}

#[test]
fn floats_keep_their_bits_and_nan_is_greatest() {
    let mut rng = Rng::with_seed(5);
    let odd = [-0.0, 0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    check_with_nulls(&column(ROWS, |row| if row < 60 { odd[row % 6] } else { rng.f64() - 0.5 }), &mut rng);
}

#[test]
fn distinct_strings_give_canonical_views_and_a_charset_per_block() {
    let mut rng = Rng::with_seed(6);
    let values = texts((0..ROWS).map(|row| {
        let text: String = (0..row % 30).map(|_| rng.alphanumeric()).collect();
        if row == BATCH_ROWS { "é".repeat(200) } else { text }
    }));
    check_with_nulls(&values, &mut rng);
    let chunk = open(&values.clone().into());
    let first = chunk.decode(0, None).into_flat();
    assert!((0..BATCH_ROWS).all(|row| first.strings().equal(row, values.strings(), row)));
    assert_eq!(first.strings().charset(), Charset::Ascii);
    assert_eq!(chunk.decode(1, None).base().strings().charset(), Charset::Utf8);

    let mut binary = StringsBuilder::default();
    (0..100).for_each(|_| binary.push(&(0..300).map(|_| rng.u8(..)).collect::<Vec<_>>()));
    let chunk = check(&Flat::from(binary.finish()).into(), &mut rng);
    assert_eq!(chunk.decode(0, None).base().strings().charset(), Charset::Binary);
}

#[test]
fn repeated_strings_share_one_dictionary() {
    let mut rng = Rng::with_seed(7);
    let words = ["", "AIR", "DELIVER IN PERSON", "DELIVER IN PERSON!", "größe"];
    let values = texts((0..ROWS).map(|_| words[rng.usize(..words.len())].to_owned()));
    check_with_nulls(&values, &mut rng);
    let chunk = open(&values.into());
    let identity = |block| match chunk.decode(block, None) {
        Vector::Dictionary { dictionary, .. } => (dictionary.id(), dictionary.values().len()),
        other => panic!("expected a dictionary, found {other:?}"),
    };
    assert_eq!(identity(0), (identity(2).0, words.len()));
}

#[test]
fn dictionary_and_constant_inputs() {
    let mut rng = Rng::with_seed(8);
    for entries in [40, 3000] {
        let nulls: NullBuffer = (0..entries).map(|entry| entry % 7 != 3).collect();
        for values in [texts((0..entries).map(|entry| (entry / 2).to_string())), column(entries, |entry| entry as i32)]
        {
            let codes = (0..ROWS).map(|_| rng.u32(2..entries as u32)).collect();
            let dictionary = Dictionary::new(values.with_nulls(Some(nulls.clone())));
            check(&Vector::Dictionary { codes, dictionary }, &mut rng);
        }
    }
    for (value, physical) in [(Value::text("x"), Physical::Bytes), (Value::I64(-3), Physical::I64)] {
        check(&Vector::constant(&value, physical, ROWS), &mut rng);
        check(&Vector::constant(&Value::Null, physical, ROWS), &mut rng);
    }
}

#[test]
fn summaries_merge() {
    for distinct in [1, 50, 2000, 5000, 8000, 60_000] {
        let integers = |from: usize| column(distinct * 2, |row| (from + row / 2) as i64 * 100);
        let strings = |from: usize| texts((0..distinct).map(|row| format!("key {}", from + row)));
        for (a, b) in [(integers(0), integers(distinct / 2)), (strings(0), strings(distinct / 2))] {
            let mut summary = open(&a.into()).summary();
            summary.merge(&open(&b.into()).summary());
            let error = summary.distinct.estimate() / (distinct + distinct / 2) as f64 - 1.0;
            assert!(error.abs() < 0.08, "{distinct} values are off by {error}");
        }
    }
    let values = column(ROWS, |row| row as i32).with_nulls(Some((0..ROWS).map(|row| row >= 10).collect()));
    let mut summary = open(&values.into()).summary();
    summary.merge(&open(&column(1, |_| 9000).into()).summary());
    assert_eq!((summary.rows, summary.nulls), (ROWS as u64 + 1, 10));
    assert_eq!((summary.min, summary.max), (Some(Value::I32(10)), Some(Value::I32(9000))));
}

#[test]
fn any_alignment_opens_and_other_bytes_are_refused() {
    let bytes = encode(&column(100, |row| row as i128 * (i128::MAX / 100)).into()).unwrap();
    let shifted = Buffer::from_vec([&[0], bytes.as_slice()].concat()).slice(1);
    assert_eq!(Chunk::open(shifted).unwrap().decode(0, None).get(1), Value::I128(i128::MAX / 100));
    for bad in
        [bytes.slice_with_length(0, 0), bytes.slice_with_length(0, bytes.len() - 16), bytes.slice(bytes.len() - 160)]
    {
        assert_eq!(Chunk::open(bad).unwrap_err().state, SqlState::DATA_CORRUPTED);
    }
}
