package queue

// Outbox says that there are webhooks to send.
const Outbox Topic = "outbox"
