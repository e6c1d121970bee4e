-- +goose Up

-- A held sandbox that has taken a step cannot start again: what it held would be missing.
alter table queue add column stepped boolean not null default false;

-- The unfinished steps of held sandboxes. A step is a job that has its row here in place of one in queue.
create table steps (
    job_id     uuid primary key,
    sandbox_id uuid not null,
    tenant_id  integer not null,
    turn       bigint generated always as identity,
    -- Set once the step has started.
    worker     text
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000);
create index steps_in_turn on steps (sandbox_id, turn);
