#!/usr/bin/env bash
# Makes `rules-0/`: run it with the first release, in a folder that has only the project file.
set -euo pipefail

mkdir inbox
cat >inbox/1.csv <<'ROWS'
id,amount,units,code,seen,weight,day,exact,span,size
1,1.00,1,0.5,2026-01-01T10:00:59.5,0.25,2026-01-31,9,PT24H,small
1,2.00,3,0.5,2026-01-01T10:00:59.5,0.25,2026-01-31,10,P1M,large
1,2.00,3,0.5,2026-01-01T10:00:59.5,0.25,2026-01-31,100,PT1H,small
ROWS
tablecast run
rm -r store/catalog.work
