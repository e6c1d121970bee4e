-- +goose Up

create table audit (
    id        bigint generated always as identity primary key,
    time      timestamptz not null default now(),
    job_id    uuid,
    batch_id  uuid,
    tenant_id integer,
    attempt   integer not null default 0,
    kind      text not null,
    actor     text not null,
    -- json, since jsonb cannot hold \u0000.
    detail    json
);
create index audit_by_job on audit (job_id) where job_id is not null;

-- Only the schema's owner may change this, so the role that kiln runs as cannot hasten a purge.
create table audit_policy (
    singleton boolean primary key default true check (singleton),
    retention interval not null check (retention > '0')
);
insert into audit_policy (retention) values ('365 days');

-- +goose StatementBegin
create function audit_refuse_change() returns trigger
language plpgsql as $$
begin
    if tg_op = 'DELETE' and old.time < now() - (select retention from audit_policy) then
        return old;
    end if;
    raise exception 'the audit log is append-only' using errcode = 'insufficient_privilege';
end
$$;
-- +goose StatementEnd

-- Privileges stop other roles. These stop the owner too, where kiln runs as it.
create trigger audit_no_rewrite before update or truncate on audit
    for each statement execute function audit_refuse_change();
create trigger audit_no_early_delete before delete on audit
    for each row execute function audit_refuse_change();

-- Deletes those of the oldest rows that are past retention, and says how many.
-- +goose StatementBegin
create function audit_purge(most integer) returns bigint
language sql security definer as $$
    with purged as (
        delete from audit
        where id = any (array(select id from audit order by id limit most))
          and time < now() - (select retention from audit_policy)
        returning 1
    )
    select count(*) from purged
$$;
-- +goose StatementEnd
revoke all on function audit_purge from public;

-- With pg_temp last, a caller's temporary table cannot stand in for audit_policy.
-- +goose StatementBegin
do $$
begin
    execute format('alter function audit_purge set search_path = %I, pg_temp', current_schema());
    execute format('alter function audit_refuse_change set search_path = %I, pg_temp', current_schema());
end
$$;
-- +goose StatementEnd
