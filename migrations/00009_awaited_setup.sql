-- +goose Up

-- Names the cached set-up that another job was running when this one was last claimed.
-- The job is not released to a worker that is still running it.
alter table queue add column awaited_setup text not null default '';
