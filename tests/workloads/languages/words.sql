-- Some seconds of inserting, indexing, joining and grouping.
CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
INSERT INTO items SELECT i, printf('item %d', i * 7919 % 500000) FROM n;
CREATE INDEX by_name ON items (name);
SELECT count(*) FROM items a JOIN items b ON a.name = b.name WHERE a.name LIKE '%1%';
SELECT count(*) FROM (SELECT upper(name) AS word FROM items GROUP BY word);
