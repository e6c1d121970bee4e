-- +goose Up

-- Samples for the dashboard's charts. A tenant gets a row only when something has
-- changed, so queued and running hold until its next row.
create table activity (
    tenant_id integer not null,
    time      timestamptz not null,
    queued    bigint not null,
    running   bigint not null,
    -- The jobs that finished since the row before.
    finished  bigint not null,
    -- The tenant's usage of that day in UTC so far, which the next row counts from.
    day       date not null,
    day_jobs  bigint not null,
    primary key (tenant_id, time)
);

-- What finished earlier today must not count as the first sample's.
insert into activity
select tenant_id, now() - interval '1 minute', 0, 0, 0, day, sum(jobs)
from usage where day = (now() at time zone 'UTC')::date group by tenant_id, day;
