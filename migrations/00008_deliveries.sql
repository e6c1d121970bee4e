-- +goose Up

-- For listing the few deliveries of one state or type without reading the rest.
create index deliveries_by_kind on deliveries (tenant_id, state, type, id);

-- The URLs that have answered 410. An event that was asked for before then is not sent.
create table gone_webhooks (
    tenant_id integer not null,
    -- The SHA-256 of the URL, which may be too long for an index.
    url_hash  bytea not null,
    gone_at   timestamptz not null default now(),
    primary key (tenant_id, url_hash)
);
create index gone_webhooks_by_age on gone_webhooks (gone_at);
