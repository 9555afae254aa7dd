-- The tables, roles and files that the manual's examples take for granted. /data stands for a folder of the test's.
CREATE ROLE dbt;
CREATE ROLE loader;

CREATE SCHEMA sales;
CREATE TABLE sales.orders (region text, total numeric(12, 2));
CREATE VIEW sales.by_region AS SELECT region, sum(total) FROM sales.orders GROUP BY region;

CREATE TABLE events (day date, user_id int, url text) PARTITIONED BY (day);
INSERT INTO events VALUES ('2030-01-01', 1, '/'), ('2030-01-02', 2, '/docs');

CREATE TABLE stock (item, amount) AS VALUES ('nails', 5), ('rope', 1);
CREATE VIEW deliveries (item, amount) AS VALUES ('nails', 9), ('rope', 0), ('tar', 2);

CREATE TABLE t (a int) LOCATION 's3://bucket/t';
INSERT INTO t VALUES (1);
INSERT INTO t VALUES (2);
INSERT INTO t VALUES (3);
COPY t TO '/data/t.parquet';
