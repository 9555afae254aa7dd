//! Folders of files, and tables that are attached to them.

use super::Site;

#[tokio::test]
async fn the_files_of_a_folder_may_differ() {
    let site = Site::new().await;
    site.write("in/year=2030/a.csv", "id,price,day\n1,2,2030-01-02\n");
    site.write("in/year=2031/b.csv", "Title\n\nPrice;ID;note;day\n0,25;2;x;31.01.2031 10:00\n");
    site.write("in/year=2031/empty.csv", "");
    site.write("in/_SUCCESS", "done");
    let expected = "id bigint, price numeric(21,2), day timestamp without time zone, note text, year bigint\n\
        1|2.00|2030-01-02 00:00:00|NULL|2030\n2|0.25|2031-01-31 10:00:00|x|2031";
    for path in ["in", "in/*/*.csv"] {
        assert_eq!(site.table(&format!("read_csv('{path}')")).await, expected);
    }
    let named = "SELECT id FROM read_csv('in', filename => true) WHERE filename LIKE '%/year=2031/b.csv'";
    assert_eq!(site.rows(named).await, ["2"]);

    site.write("in/year=2032/c.csv", "id,price\n3,1\n4,1,1\n5,1\n");
    assert_eq!(site.rows("SELECT count(*) FROM read_csv('in') WHERE year < 2032").await, ["2"]);
    site.assert_fails("SELECT count(*) FROM read_csv('in')", &["c.csv", "line 3"]).await;
    site.write("in/readme.txt", "These are our exports\n");
    site.write("in/z.txt", "So are these\n");
    site.assert_fails("SELECT * FROM read_csv('in')", &["no column in common"]).await;
    site.assert_fails("SELECT * FROM read_csv('out', columns => 'id int')", &["58P01"]).await;
}

#[tokio::test]
async fn an_attached_table_sees_new_files_and_outlives_the_server() {
    let site = Site::new().await;
    let columns = "(id int, code varchar(3), price numeric(6,1), day date)";
    site.rows(&format!("CREATE TABLE t {columns} USING CSV LOCATION 'in' OPTIONS (dateFormat 'dd/MM/yyyy')")).await;
    assert_eq!(site.rows("SELECT count(*) FROM t").await, ["0"]);
    site.write("in/1.csv", "day,price,code,id,unused\n03/04/2030,1.25,007,1,x\n");
    site.write("in/2.csv", "2,8,3,2030-01-02\n");
    site.write("in/3.csv", "ID\n3\n");
    site.rows("CREATE TABLE u USING csv OPTIONS ('header' = 'true', inferSchema false) LOCATION 'in/3*'").await;

    let Site { server, home, .. } = site;
    drop(server);
    let server = home.serve();
    let site = Site { client: server.client().await, server, home };
    let expected = "id integer, code character varying(3), price numeric(6,1), day date\n\
        1|007|1.3|2030-04-03\n2|8|3.0|2030-01-02\n3|NULL|NULL|NULL";
    assert_eq!(site.table("t").await, expected);
    assert_eq!(site.rows("DESCRIBE t").await, site.rows("DESCRIBE TABLE t").await);
    assert_eq!(site.table("u").await, "ID text\n3");
    site.rows("CREATE TABLE copy AS TABLE t").await;
    assert_eq!(site.table("copy ORDER BY id").await, expected);

    site.assert_fails("DELETE FROM t", &["0A000"]).await;
    site.assert_fails("CREATE TABLE v (id int NOT NULL) USING CSV LOCATION 'in'", &["0A000"]).await;
    site.assert_fails("CREATE TABLE v (id int) OPTIONS (header true)", &["0A000"]).await;
    site.write("in/4.csv", "id,cost\n4,1\n");
    site.assert_fails("TABLE t", &["4.csv", "\"cost\""]).await;
    site.rows("DROP TABLE t").await;
    assert!(site.home.path("lake/in/1.csv").exists());
}
