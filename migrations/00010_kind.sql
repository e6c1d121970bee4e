-- +goose Up

-- Says whether a row is a plain job, a held sandbox or a step. A constant default and a
-- constraint that is not validated change only the catalogue, so the table is not rewritten.
alter table jobs
    add column kind text not null default 'job',
    add constraint jobs_kind check (kind in ('job', 'sandbox', 'step')) not valid;

-- The updates below write only the rows of held sandboxes and steps. Neither is ever in a batch,
-- so no spec of a batch's job is read.

-- A held sandbox's spec has a number for idle_seconds. The only other place where a spec can hold
-- such a pair is a value inside cases, which a held sandbox never has. The spec is searched and not
-- parsed, because Postgres refuses some JSON that kiln accepts, such as \u0000.
update jobs set kind = 'sandbox'
where case when batch_id is null and position('"idle_seconds":'::bytea in spec) > 0
    then encode(spec, 'escape') ~ '"idle_seconds":[0-9]' and position('"cases":['::bytea in spec) = 0
    else false end;

-- A step is in the table steps until it finishes, and its sandbox's audit trail names it.
-- The index audit_notable finds those events without reading the rest of the log.
update jobs set kind = 'step'
where id in (
    select job_id from steps
    union all
    select (detail ->> 'step')::uuid from audit where kind = 'step');
