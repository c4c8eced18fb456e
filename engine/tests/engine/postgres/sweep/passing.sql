-- The rows of `source` on which `call` has a value, so that one bad row doesn't hide the others.
-- They are named by `row_number`, an expression. It is NULL if all have one, or none.
create function passing(call text, source text, row_number text) returns text language plpgsql as $$
declare
    candidate integer;
    passed integer[];
begin
    execute format('select count((%s)::text) from %s', call, source);
    return null;
exception when others then
    for candidate in execute format('select %s from %s', row_number, source) loop
        begin
            execute format('select (%s)::text from %s where %s = %s', call, source, row_number, candidate);
            passed := passed || candidate;
        exception when others then
            null;
        end;
    end loop;
    return array_to_string(passed, ', ');
end $$
