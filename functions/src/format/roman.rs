//! Roman numerals.

const SYMBOLS: [(u32, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];

/// The length of the longest numeral.
pub const MAX_LENGTH: usize = 15;

/// The numeral of a number from 1 to 3999.
pub fn write(mut number: u32) -> Option<String> {
    (1..4000).contains(&number).then(|| {
        let mut numeral = String::new();
        for (value, symbol) in SYMBOLS {
            numeral.extend(std::iter::repeat_n(symbol, (number / value) as usize));
            number %= value;
        }
        numeral
    })
}

/// Takes a numeral in either case from the start of `text`, if it is the usual one for its number.
pub fn take(text: &mut &str) -> Option<u32> {
    let length = text.bytes().take(MAX_LENGTH).take_while(|byte| b"IVXLCDMivxlcdm".contains(byte)).count();
    let numeral = text[..length].to_ascii_uppercase();
    let (mut rest, mut number) = (numeral.as_str(), 0);
    for (value, symbol) in SYMBOLS {
        while let Some(after) = rest.strip_prefix(symbol) {
            (rest, number) = (after, number + value);
        }
    }
    *text = &text[length..];
    (write(number)? == numeral).then_some(number)
}
