-- Brings a catalog from format 2 to format 3.

CREATE TABLE tablecast_marks (
    function VARCHAR PRIMARY KEY,
    marks VARCHAR NOT NULL -- JSON: Marks
);
