-- +goose Up
set local lock_timeout = '200ms';

-- Nodes whose newest migration is this one or a later one may run on the schema. A migration
-- that removes or changes what earlier nodes use raises it.
create table schema_compatibility (
    singleton   boolean primary key default true check (singleton),
    oldest_node bigint not null
);
insert into schema_compatibility (oldest_node) values (17);

-- The span that admitted it, as W3C Trace Context writes one.
alter table jobs add column traceparent text;
alter table batches add column traceparent text;

alter table results add column tests_failed boolean not null default false;

-- Of the finished jobs that these count, those that were cancelled.
alter table usage add column cancelled bigint not null default 0;
alter table activity
    add column cancelled     bigint not null default 0,
    add column day_cancelled bigint not null default 0;
