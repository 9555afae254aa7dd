//! Separators, quotes, encodings, headers and footers.

use std::io::Write;

use super::Site;

const CLEAN: &str = "id,name,price\n1,Zoë,2.50\n2,\"Ng, \"\"Al\"\"\",\n3,,10.25\n";
const TABLE: &str = "id bigint, name text, price numeric(18,2)\n1|Zoë|2.50\n2|Ng, \"Al\"|NULL\n3|NULL|10.25";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn other_ways_to_save_a_table_give_the_same_rows() {
    let site = Site::new().await;
    let separated = |mark: &str| CLEAN.replace(", ", "~").replace(',', mark).replace('~', ", ");
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 2),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace("\"\"Al\"\"", "\\\"Al\\\""),
        CLEAN.replace("\n3", "\nid,name,price\n3"),
        CLEAN.replace("id,name,price", " id , name,price "),
        separated("\t"),
        separated("|"),
        separated(", "),
        separated(";").replace('.', ","),
        format!("sep=~\r\n{}", separated("^").replace('^', "~")),
        format!("\u{feff}{CLEAN}"),
        format!("\n\n{CLEAN}"),
        format!("Prices, by item\n{CLEAN}"),
        format!("Prices,,\nExported:,2030-01-02,\n,,\n{CLEAN}"),
        "\"id\",\"name\",\"price\"\n\"1\",\"Zoë\",\"2.50\"\n\"2\",\"Ng, \"\"Al\"\"\",\"\"\n\"3\",\"\",\"10.25\"\n"
            .to_owned(),
        "'id','name','price'\n1,'Zoë',2.50\n2,'Ng, \"Al\"',\n3,,10.25\n".to_owned(),
    ];
    for text in texts {
        assert_eq!(site.read(&text, "").await, TABLE, "{text:?}");
    }
    let (start, end) = CLEAN.as_bytes().split_at(19);
    let zstd = |bytes| zstd::encode_all(bytes, 1).unwrap();
    let marked = format!("\u{feff}{CLEAN}");
    let encoded: [Vec<u8>; 7] = [
        CLEAN.chars().map(|letter| letter as u8).collect(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(marked.as_bytes()),
        [gzip(start), gzip(end)].concat(),
        [zstd(start), zstd(end)].concat(),
    ];
    for bytes in encoded {
        assert_eq!(site.read(&bytes, "").await, TABLE, "{bytes:?}");
    }
}

#[tokio::test]
async fn headers_are_told_from_rows() {
    let site = Site::new().await;
    for (text, options, table) in [
        ("1,a\n2,b\n", "", "column1 bigint, column2 text\n1|a\n2|b"),
        ("1|a|\n2|b|\n", "", "column1 bigint, column2 text\n1|a\n2|b"),
        ("a,\nb,2\n", "", "column1 text, column2 bigint\na|NULL\nb|2"),
        ("a,red\nb,red\n", "", "column1 text, column2 text\na|red\nb|red"),
        ("name,city\nAl,Rome\n", "", "name text, city text\nAl|Rome"),
        ("name,city\nAl,Rome\n", "header = false", "column1 text, column2 text\nname|city\nAl|Rome"),
        ("# Made today\nname,city\nAl,Rome\n", "", "name text, city text\nAl|Rome"),
        ("id,name\n", "", "id text, name text"),
        ("a,A,,a_2\n1,2,3,4\n", "", "a bigint, A_3 bigint, column3 bigint, a_2 bigint\n1|2|3|4"),
        (",n\n0,5\n", "", "column1 bigint, n bigint\n0|5"),
        ("land,2029,2030\nx,5,7\n", "", "land text, 2029 bigint, 2030 bigint\nx|5|7"),
        ("n\n1\n\n3\n\n", "", "n bigint\n1\nNULL\n3"),
        ("n\n1,5\n2,25\n", "", "n numeric(18,2)\n1.50\n2.25"),
        ("name\nAl\nNg, Bo\nCy\n", "", "name text\nAl\nNg, Bo\nCy"),
        ("w,h\nkg,cm\n1,2\n3,4\n", "header_rows => 2", "w bigint, h bigint\n1|2\n3|4"),
        ("x\ny\na b\n1 2\n#3 \"\n", "skip => 2, sep => ' ', comment => '#'", "a bigint, b bigint\n1|2"),
        ("a,b\n1,x,\n2,y\n3,z,,\n", "", "a bigint, b text\n1|x\n2|y\n3|z"),
        ("a,b\n1\n2,x\n", "null_padding => true", "a bigint, b text\n1|NULL\n2|x"),
        ("a\tb\n1\t\"Odd\" Al\n", "", "a bigint, b text\n1|\"Odd\" Al"),
        ("a,b\n1,5\" pipe\n2,\"\"\n3, x \n", "", "a bigint, b text\n1|5\" pipe\n2|\n3| x "),
        ("a,b\n1,2\nTotal,2\n", "skip_footer => 1", "a bigint, b bigint\n1|2"),
        ("a,b\nShell,1\nTotal,2\n", "skip_footer => 0", "a text, b bigint\nShell|1\nTotal|2"),
        ("", "columns => 'a int'", "a integer"),
    ] {
        assert_eq!(site.read(text, options).await, table, "{text:?}");
    }
}

#[tokio::test]
async fn what_is_not_a_clean_table_is_an_error_that_names_the_cause() {
    let site = Site::new().await;
    let cases: [(&[u8], &[&str]); 16] = [
        (b"", &["empty", "columns =>"]),
        (b"a,b\n1,2\n3\n4,5\n", &["22P04", "line 3", "null_padding"]),
        (b"a,b\n1,2\n3,4,5\n6,7\n", &["line 3", "3 fields"]),
        (b"a,b,c\n1,Al,\n2,Ng, Bo,\n3,Cy,x\n", &["line 3", "4 fields"]),
        (b"a,b\n1,x\n2,\"open\n3,y\n", &["line 3", "not closed"]),
        (b"a,b\n1,\"two\nlines\"\n2,\"x\"y\n", &["line 4", "closing quote"]),
        (b"a,b\nx,1\ny,2\nTotal,3\n", &["line 4", "skip_footer => 1"]),
        (b"a,b,c\n1,2,3\nTotal,2,3\n\nSource: us,,\n", &["line 3", "skip_footer => 2"]),
        (b"w,h\nkg,cm\n1,2\n3,4\n", &["second row", "header_rows"]),
        (b"Place,Size\ncity,people\nRome,2\nOslo,1\n", &["second row", "skip"]),
        (b"Teams,,\nname,city,team\nAl,Rome,Reds\n", &["title", "skip => 1"]),
        (b"x,1\n2,3\n4,5\n", &["header => true"]),
        (b"PK\x03\x04\x14\0", &["Excel", "f.csv"]),
        (b"a,b\n1,\x07\0\x01\n", &["binary", "line 2"]),
        (b"a,b\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n", &["22021", "line 2", "encoding =>"]),
        (b"{\"a\": 1, \"b\": 2}\n", &["read_json"]),
    ];
    for (bytes, parts) in cases {
        site.assert_refuses(bytes, "", parts).await;
    }
    site.assert_refuses(&gzip(CLEAN.as_bytes())[..30], "", &["truncated", "f.csv"]).await;
    assert_eq!(
        site.read(b"a,b\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n", "encoding => 'win1251'").await,
        "a bigint, b text\n1|Привет"
    );
    site.assert_refuses(CLEAN, "colour => 'red'", &["22023", "colour"]).await;
    site.assert_refuses(CLEAN, "sep => 'ab'", &["22023", "sep"]).await;
    site.assert_refuses(CLEAN, "ignore_errors => true", &["0A000", "COPY INTO"]).await;
    site.assert_refuses(CLEAN, "types => 'cost int'", &["42703", "cost"]).await;
}
