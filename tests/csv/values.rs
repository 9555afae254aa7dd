//! The types of columns, and the spellings of numbers, dates and NULL.

use super::Site;

/// A file with a column of row numbers and one of `values`, which have `|` between them.
fn file(separator: char, values: &str) -> String {
    let rows = values.split('|').enumerate().map(|(row, value)| format!("{row}{separator}{value}\n"));
    format!("n{separator}v\n{}", rows.collect::<String>())
}

/// The type of the second column and its values, in the form that `file` takes.
async fn column(site: &Site, text: &str, options: &str) -> String {
    let table = site.read(text, options).await;
    let values: Vec<&str> = table.lines().skip(1).map(|row| row.split_once('|').unwrap().1).collect();
    format!("{}: {}", table.lines().next().unwrap().strip_prefix("n bigint, v ").unwrap(), values.join("|"))
}

#[tokio::test]
async fn a_column_gets_the_narrowest_type_that_loses_nothing() {
    let site = Site::new().await;
    for (separator, values, expected) in [
        (',', "1|-20|+3| 4 ", "bigint: 1|-20|3|4"),
        (',', "9223372036854775807|-123456789012", "bigint: 9223372036854775807|-123456789012"),
        (',', "9223372036854775808|1", "numeric(38,0): 9223372036854775808|1"),
        (',', "00123|456", "text: 00123|456"),
        (',', "+4930123456|+4930123457", "text: +4930123456|+4930123457"),
        (',', "0.1|-12.25|3|.5", "numeric(18,2): 0.10|-12.25|3.00|0.50"),
        (',', "1.234|2.500", "numeric(18,3): 1.234|2.500"),
        (',', "1.5e3|2E-2|7", "double precision: 1500|0.02|7"),
        (',', "1.5|NaN|-inf", "double precision: 1.5|NaN|-Infinity"),
        (',', "12E3|45E6", "text: 12E3|45E6"),
        (',', "\"1,234.50\"|(2.00)|3.00-|−4", "numeric(18,2): 1234.50|-2.00|-3.00|-4.00"),
        (',', "\"1,234,567\"|\"1,234\"", "bigint: 1234567|1234"),
        (',', "192.168.100.200|172.168.100.201", "text: 192.168.100.200|172.168.100.201"),
        (';', "1.234,5|1.234|0,25", "numeric(18,2): 1234.50|1234.00|0.25"),
        (';', "1\u{a0}234,5|7", "numeric(18,1): 1234.5|7.0"),
        (';', "1,5|2.5", "text: 1,5|2.5"),
        (',', "true|FALSE|t", "boolean: t|f|t"),
        (',', "f|f", "text: f|f"),
        (',', "2030-03-04|2030/3/5|6 Mar 2030|07.03.2030", "date: 2030-03-04|2030-03-05|2030-03-06|2030-03-07"),
        (',', "03/04/2030|13/04/2030", "date: 2030-04-03|2030-04-13"),
        (',', "3/4/2030|4/13/2030", "date: 2030-03-04|2030-04-13"),
        (',', "13/04/2030|04/13/2030", "text: 13/04/2030|04/13/2030"),
        (',', "03/04/30|2030-02-30", "text: 03/04/30|2030-02-30"),
        (
            ',',
            "2030-03-04T05:06:07.5|2030-03-04",
            "timestamp without time zone: 2030-03-04 05:06:07.5|2030-03-04 00:00:00",
        ),
        (',', "1/31/2030 12:05 AM", "timestamp without time zone: 2030-01-31 00:05:00"),
        (',', "2030-03-04 05:06:07+02:00", "timestamp with time zone: 2030-03-04 03:06:07+00"),
        (',', "2030-03-04 05:06Z|2030-03-04 05:06", "text: 2030-03-04 05:06Z|2030-03-04 05:06"),
        (',', "05:06:07|23:59:59", "time without time zone: 05:06:07|23:59:59"),
        (',', "1|NA|NULL|\\N|#N/A|\"\"", "bigint: 1|NULL|NULL|NULL|NULL|NULL"),
        (',', "1|unknown", "text: 1|unknown"),
    ] {
        assert_eq!(column(&site, &file(separator, values), "").await, expected, "{values}");
    }
}

#[tokio::test]
async fn an_ambiguous_value_is_an_error_until_an_option_settles_it() {
    let site = Site::new().await;
    for (separator, values, option, expected) in [
        (',', "03/04/2030", "dateformat => '%d/%m/%Y'", "date: 2030-04-03"),
        (',', "03/04/2030", "dateformat => 'MM/dd/yyyy'", "date: 2030-03-04"),
        (',', "03/04/2030 05:06", "dateformat => 'DD/MM/YYYY'", "timestamp without time zone: 2030-04-03 05:06:00"),
        (';', "1,234", "decimal_separator => ','", "numeric(18,3): 1.234"),
        (';', "1.234", "decimal_separator => ','", "bigint: 1234"),
        (',', "\"1,234\"|5", "decimal_separator => '.'", "bigint: 1234|5"),
        ('\t', "1.200|950", "decimal_separator => '.'", "numeric(18,3): 1.200|950.000"),
    ] {
        let text = file(separator, values);
        let name = option.split(' ').next().unwrap();
        site.assert_refuses(&text, "", &["ambiguous", name, "line 2", "column \"v\""]).await;
        assert_eq!(site.rows("SELECT min(n) FROM read_csv('f.csv')").await, ["0"]);
        assert_eq!(column(&site, &text, option).await, expected, "{values}");
    }
    let settled = "a;b;c;d\n1.234;0,5;03/04/2030;31/12/2030\n";
    assert_eq!(
        site.read(settled, "").await,
        "a bigint, b numeric(18,1), c date, d date\n1234|0.5|2030-04-03|2030-12-31"
    );
    let layout = "sep => ';', quote => '\"', header => true, encoding => 'UTF-8'";
    assert_eq!(
        site.rows("DESCRIBE SELECT a, c AS day, 1 AS one FROM read_csv('f.csv')").await,
        [
            format!("a|bigint|decimal_separator => ',', thousands => '.'|{layout}"),
            format!("day|date|dateformat => '%d/%m/%Y'|{layout}"),
            "one|integer|NULL|NULL".to_owned()
        ]
    );
}

#[tokio::test]
async fn options_say_how_values_are_read() {
    let site = Site::new().await;
    for (values, options, expected) in [
        ("20300304", "dateFormat => 'yyyyMMdd'", "date: 2030-03-04"),
        (
            "4-Mar-30 1:02PM",
            "timestampformat => '%d-%b-%y %I:%M%p'",
            "timestamp without time zone: 2030-03-04 13:02:00",
        ),
        ("1|-999|?", "nullstr => ARRAY['-999', '?']", "bigint: 1|NULL|NULL"),
        ("007|8.0", "types => 'v smallint'", "smallint: 7|8"),
        ("1.255|123456789012345678901", "types => 'v numeric(30,2)'", "numeric(30,2): 1.26|123456789012345678901.00"),
        ("\"{1,2}\"|", "types => 'v int[]'", "integer[]: {1,2}|NULL"),
        ("ab|é", "types => 'v char(2)'", "character(2): ab|é "),
        ("1.5|?", "types = {'v': 'DOUBLE'}, nullstr = ['?']", "double precision: 1.5|NULL"),
        ("03/04/2030", "types => 'v text'", "text: 03/04/2030"),
    ] {
        assert_eq!(column(&site, &file(',', values), options).await, expected, "{values}");
    }
    assert_eq!(site.read("a,b\n1,2.50\n", "inferSchema => false").await, "a text, b text\n1|2.50");
    for (values, options, part) in [
        ("13/04/2030", "dateformat => '%m/%d/%Y'", "month first"),
        ("1.5", "types => 'v int'", "\"1.5\""),
        ("40000", "types => 'v smallint'", "out of range"),
        ("abc", "types => 'v varchar(2)'", "too long"),
        ("03/04/30", "types => 'v date'", "dateformat"),
        ("2030-03-04 05:06+02", "types => 'v timestamp'", "time zone"),
    ] {
        site.assert_refuses(file(',', values), options, &[part, "line 2"]).await;
    }
}

#[tokio::test]
async fn a_word_is_null_in_text_only_where_it_can_mean_nothing_else() {
    let site = Site::new().await;
    for (text, expected) in [
        ("n,v\n1,NA\nNA,DE\n", ["f", "f"]),
        ("n,v\n1,NA\n2,Null\n", ["f", "f"]),
        ("n,v\n1,NA\nNA,Alice\n", ["t", "f"]),
        ("n,v\n1,NA\n2,\"NA\"\n3,\"DE\"\n", ["t", "f"]),
        ("n,v\n1,NULL\n2,\"NULL\"\n", ["t", "f"]),
        ("n,v\n1,\\N\n2,\"\"\n", ["t", "f"]),
    ] {
        assert_eq!(
            site.rows(&format!("SELECT v IS NULL FROM {} LIMIT 2", site.call(text, ""))).await,
            expected,
            "{text}"
        );
    }
}
