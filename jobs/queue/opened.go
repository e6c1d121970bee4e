package queue

// Opened is the topic that names held sandboxes which a worker has claimed.
const Opened Topic = "opened"
