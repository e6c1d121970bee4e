-- +goose Up

-- A job's allowlist must lie within its tenant's.
alter table tenants add column network_allow text[] not null default '{}';
