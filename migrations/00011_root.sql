-- +goose Up
alter table tenants add column deny_root boolean not null default false;
