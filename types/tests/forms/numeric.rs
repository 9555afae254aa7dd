use tarn_types::View;
use tarn_types::numeric::Numeric;

use crate::outcome;

fn number(text: &str) -> Numeric {
    Numeric::parse(text).unwrap()
}

/// Mostly short, sometimes beyond `i128`, and with enough zeros and nines to meet equal values and carries.
fn random_number(random: &mut fastrand::Rng) -> Numeric {
    let length = random.choice([1, 2, 5, 26, 27, 38, 39, 60]).unwrap();
    let digits: String = (0..length).map(|_| random.choice(['0', '0', '1', '7', '9']).unwrap()).collect();
    let exponent = random.choice([0, -1, -2, -26, -70, -300, 70]).unwrap();
    number(&format!("{}{digits}e{exponent}", if random.bool() { "-" } else { "" }))
}

fn key(value: &Numeric) -> Vec<u8> {
    let mut key = Vec::new();
    value.write_key(&mut key);
    key
}

#[test]
fn operators() {
    for (left, operator, right, expected) in [
        ("1.5", "+", "2.25", "3.75"),
        ("170141183460469231731687303715884105727", "+", "1", "170141183460469231731687303715884105728"),
        ("inf", "-", "inf", "NaN"),
        ("1.10", "*", "-2.0", "-2.200"),
        ("inf", "*", "0", "NaN"),
        ("9e131071", "*", "10", "error 22003"),
        ("1", "/", "3", "0.33333333333333333333"),
        ("10", "/", "3", "3.3333333333333333"),
        ("10000", "/", "9999", "1.0001000100010001"),
        ("-2", "/", "3.000000000000000000000", "-0.666666666666666666667"),
        ("1e30", "/", "7", "142857142857142857142857142857"),
        ("1", "/", "0", "error 22012"),
        ("1", "/", "inf", "0"),
        ("-7.5", "%", "2", "-1.5"),
        ("7.9", "div", "2", "3"),
        ("-2.5", "round", "0", "-3"),
        ("1250", "round", "-2", "1300"),
        ("1.5", "round", "3", "1.500"),
        ("-1.99", "trunc", "1", "-1.9"),
        ("2", "^", "10", "1024.0000000000000"),
        ("2", "^", "-2", "0.2500000000000000"),
        ("-2", "^", "3", "-8.0000000000000000"),
        ("2", "^", "0.5", "1.4142135623730950"),
        ("1.000001", "^", "2000000", "7.3890487098831719"),
        ("0", "^", "-1", "error 2201F"),
        ("-8", "^", "0.5", "error 2201F"),
        ("10", "^", "131072", "error 22003"),
        ("0.5", "^", "inf", "0"),
        ("2", "log", "1024", "10.0000000000000000"),
        ("1", "log", "2", "error 22012"),
    ] {
        let (a, b) = (number(left), number(right));
        let result = match operator {
            "+" => a.add(&b),
            "-" => a.sub(&b),
            "*" => a.mul(&b),
            "/" => a.div(&b),
            "%" => a.rem(&b),
            "^" => a.power(&b),
            "div" => a.div_trunc(&b),
            "log" => b.log(&a),
            "round" => a.round(right.parse().unwrap()),
            _ => a.trunc(right.parse().unwrap()),
        };
        assert_eq!(outcome(result), expected, "{left} {operator} {right}");
    }
}

#[test]
fn functions() {
    for (function, argument, expected) in [
        ("sqrt", "2", "1.414213562373095"),
        ("sqrt", "1e20", "10000000000.00000"),
        ("sqrt", "-1", "error 2201F"),
        ("exp", "1", "2.7182818284590452"),
        ("exp", "-20", "0.000000002061153622438558"),
        ("exp", "50", "5184705528587072464087"),
        ("exp", "6000", "error 22003"),
        ("ln", "2", "0.6931471805599453"),
        ("ln", "0.99999", "-0.000010000050000333336"),
        ("ln", "1e100", "230.25850929940457"),
        ("ln", "0", "error 2201E"),
        ("floor", "-1.5", "-2"),
        ("ceil", "-1.5", "-1"),
        ("trim_scale", "1.2300", "1.23"),
    ] {
        let x = number(argument);
        let result = match function {
            "sqrt" => x.sqrt(),
            "exp" => x.exp(),
            "ln" => x.ln(),
            "floor" => x.floor(),
            "ceil" => x.ceil(),
            _ => Ok(x.trim_scale()),
        };
        assert_eq!(outcome(result), expected, "{function}({argument})");
    }
}

#[test]
fn conversions() {
    assert_eq!(Numeric::from_f64(0.1 + 0.2).to_string(), "0.3");
    assert_eq!(Numeric::from_f32(1_234_567.0).to_string(), "1234570");
    assert_eq!(Numeric::from_f64(f64::NEG_INFINITY), Numeric::NEG_INFINITY);
    assert_eq!(number("0.1").to_f64(), Ok(0.1));
    assert_eq!(outcome(number("1e400").to_f64()), "error 22003");
    assert_eq!(number("-2.5").to_integer("integer"), Ok(-3));
    assert_eq!(outcome(number("32767.5").to_integer::<i16>("smallint")), "error 22003");
    assert_eq!(outcome(number("12345").fit(3, -2)), "12300");
    assert_eq!(outcome(number("99950").fit(3, -2)), "error 22003");
}

#[test]
fn values_of_26_digits_stay_inline() {
    for value in [Numeric::new(10i128.pow(26) - 1, 20), Numeric::new(1 - 10i128.pow(26), 0)] {
        assert!(value.encode(<[u8]>::len) <= View::INLINE && key(&value).len() <= View::INLINE);
    }
}

#[test]
fn random_values_keep_their_identities() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let (a, b) = (random_number(&mut random), random_number(&mut random));
        assert_eq!(a.encode(Numeric::decode).to_string(), a.to_string());
        assert_eq!(key(&a).cmp(&key(&b)), a.cmp(&b), "{a} {b}");
        assert_eq!(key(&a.add(&b).unwrap().sub(&b).unwrap()), key(&a), "{a} {b}");
        if let Ok(quotient) = a.div_trunc(&b) {
            assert_eq!(quotient.mul(&b).unwrap().add(&a.rem(&b).unwrap()).unwrap(), a, "{a} {b}");
        }
    }
}
