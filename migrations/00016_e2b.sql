-- +goose Up

-- A sandbox as E2B's SDKs know it. A held sandbox runs it, and a snapshot keeps it while it is paused.
-- It has ended once that is gone, and its row is deleted a little later.
create table e2b_sandboxes (
    -- The id of its first held sandbox.
    id           uuid primary key,
    tenant_id    integer not null,
    -- The key that created it, in whose name kiln pauses it and serves its public ports.
    key_id       text not null,
    template     text not null,
    metadata     jsonb not null,
    settings     jsonb not null,
    auto_pause   boolean not null,
    started_at   timestamptz not null default now(),
    end_at       timestamptz not null,

    phase        text not null default 'running' check (phase in ('running', 'pausing', 'paused')),
    -- The held sandbox that runs it, or last did.
    held_id      uuid not null,
    snapshot_id  uuid check ((snapshot_id is not null) = (phase = 'paused')),
    -- These describe the latest pause. With the id, any API node can finish it.
    pause_id     uuid,
    pause_memory boolean,
    -- When an API node should begin to pause it, or take over a pause from another.
    due_at       timestamptz
);
create index e2b_sandboxes_by_tenant on e2b_sandboxes (tenant_id, id);
create index e2b_sandboxes_due on e2b_sandboxes (due_at) where due_at is not null;

-- Each key that connects to a sandbox gets tokens of its own, which act in its name and end with it.
-- They are kept as they are, since a client that connects again must get the same, and signs URLs with one.
create table e2b_tokens (
    sandbox_id uuid not null references e2b_sandboxes on delete cascade,
    key_id     text not null,
    access     text not null,
    traffic    text not null,
    primary key (sandbox_id, key_id)
);
