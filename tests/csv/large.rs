//! Files of several chunks, whose ends detection does not see.

use super::Site;

const ROWS: usize = 6000;

/// Over two chunks, in few rows, so that a debug build is quick.
fn long_file(last_row: &[u8]) -> Vec<u8> {
    let rows = (0..ROWS).map(|id| format!("{id},1.50,2030-01-02,{}\n", "x".repeat(400)));
    [b"id,price,day,note\n", rows.collect::<String>().as_bytes(), last_row].concat()
}

#[tokio::test]
async fn rows_keep_their_order_and_their_quoted_line_breaks() {
    let site = Site::new().await;
    // Inside its quotes, each note looks like more rows. A stray quote would upset any count of quotes.
    let note = |id: usize| format!("{}\"é{id}", "7,8,\r\n".repeat(id % 150));
    let rows = (0..ROWS).map(|id| format!("{id},{}\",\"{}\"\r\n", id % 7, note(id).replace('"', "\"\"")));
    let call = site.call(format!("id,size,note\r\n{}", rows.collect::<String>()), "");
    let expected: Vec<String> = (0..ROWS).map(|id| format!("{id}|{}\"|{}", id % 7, note(id))).collect();
    assert!(site.rows(&format!("SELECT * FROM {call}")).await == expected);
    assert_eq!(site.rows(&format!("SELECT id FROM {call} LIMIT 2 OFFSET 4000")).await, ["4000", "4001"]);
}

#[tokio::test]
async fn a_late_value_that_does_not_fit_is_an_error() {
    let site = Site::new().await;
    let line = format!("line {}", ROWS + 2);
    for (row, column, value) in [
        ("N/A,1.50,2030-01-02,x", "id", "N/A"),
        ("00123,1.50,2030-01-02,x", "id", "00123"),
        ("1.5,1.50,2030-01-02,x", "id", "1.5"),
        ("1,1.505,2030-01-02,x", "price", "1.505"),
        ("1,\"1,505\",2030-01-02,x", "price", "1,505"),
        ("1,1.50,03/04/2030,x", "day", "03/04/2030"),
        ("1,1.50,2030-01-02 10:00,x", "day", "2030-01-02 10:00"),
    ] {
        let sql = format!("SELECT max({column}) FROM {}", site.call(long_file(row.as_bytes()), ""));
        site.assert_fails(&sql, &["f.csv", &line, &format!("column \"{column}\""), &format!("\"{value}\"")]).await;
    }
    assert_eq!(site.rows("SELECT count(id) FROM read_csv('f.csv')").await, [(ROWS + 1).to_string()]);
    assert_eq!(site.rows("SELECT max(day) FROM read_csv('f.csv', sample_size => -1)").await, ["2030-01-02 10:00:00"]);
    let sql = format!("SELECT sum(price) FROM {}", site.call(long_file(b"Total,9000.00,,\n"), ""));
    site.assert_fails(&sql, &[&line, "skip_footer => 1"]).await;
    assert_eq!(site.rows("SELECT sum(price) FROM read_csv('f.csv', skip_footer => 1)").await, ["9000.00"]);
}

#[tokio::test]
async fn the_encoding_is_told_by_the_first_byte_that_is_not_ascii() {
    let site = Site::new().await;
    let late = long_file(b"1,1.50,2030-01-02,\x80 caf\xe9\n");
    assert_eq!(site.rows(&format!("SELECT max(note) FROM {}", site.call(&late, ""))).await, ["€ café"]);
    let mixed = site.call(["é".as_bytes(), &late].concat(), "");
    site.assert_fails(&format!("SELECT count(*) FROM {mixed}"), &["22021", &format!("line {}", ROWS + 2)]).await;
}

#[tokio::test]
async fn a_file_that_is_replaced_under_a_transaction_is_not_misread() {
    let site = Site::new().await;
    let sql = format!("SELECT a FROM {}", site.call("a,b\n1,2\n", ""));
    assert_eq!(site.rows(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {sql}")).await, ["1"]);
    site.write("f.csv", "b,a\n20,10\n");
    let error = site.client.simple_query(&sql).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "40001");
    assert_eq!(site.rows(&format!("ROLLBACK; {sql}")).await, ["10"]);
}
