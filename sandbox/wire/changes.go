package wire

// SaveChanges asks for all that has changed in the sandbox's files since the first Hello, as a tar in Data frames.
// ApplyChanges, which has no message, takes the same bytes back. In a sandbox with root both act as root.
//
// The tar's names are absolute. A changed directory has two entries: a plain one before its changed files, and one
// of ListingType after them, which has its owner, mode and time.
type SaveChanges struct {
	// Without lists directories to leave out.
	Without []string `json:",omitempty"`
	// MaxBytes bounds the tar. Past it, the request fails with EFBIG.
	MaxBytes int64
}

// ListingType marks a tar entry whose bytes are the names in a directory, each ended by NUL.
// Whatever else is in that directory has been deleted.
const ListingType = 'D'
