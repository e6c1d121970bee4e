package diff

import (
	"regexp"
	"strconv"
	"strings"
)

const gitHeader = "diff --git "

// atNames says whether the two lines that name a file's old and new state start here.
func (c cursor) atNames() bool { return c.startsWith("--- ") && c.next().startsWith("+++ ") }

var (
	// extendedHeader matches the lines that git puts between its first line and the names.
	extendedHeader = regexp.MustCompile(`^((?:old|new|deleted file|new file) mode|(?:copy|rename) (?:from|to)|rename (?:old|new)|(?:dis)?similarity index|index) `)
	submoduleMode  = regexp.MustCompile(`^(index \S+|(new|deleted) file mode) 160000$`)
)

// header is what the lines before a file's hunks say.
type header struct {
	isGit, hasNames, creates, deletes, isSubmodule bool
	// changes is set if the header is a change in itself, such as a new name or mode.
	changes bool
}

// readFile reads one file's header and all of its change.
func (p *parser) readFile() error {
	start := p.at
	var file File
	p.startsCommit = p.startsCommit || p.place == inMessage
	p.place, p.sawFile = afterFile, true
	header := p.readHeader(&file)
	var text strings.Builder
	text.WriteString(start.upTo(p.at))

	var leftOut string
	switch {
	case p.at.startsWith("GIT binary patch"):
		data, size, err := p.readBinary()
		if err != nil {
			return err
		}
		text.WriteString(data)
		file.BinaryBytes = size
	case header.isGit && p.at.startsWith("Binary files ", "Files "):
		p.at = p.at.next()
		file.DeletesBinary = header.deletes
		if !header.deletes {
			leftOut = "changes a binary file without giving its content; `git diff --binary` gives it"
		}
	case p.at.pastEmptyLines().startsWith("@@"):
		if err := p.readHunks(&text, &file, header); err != nil {
			return err
		}
	case header.isGit && header.hasNames:
		return start.refuse("has no hunk, so the diff may be cut short")
	case !header.changes:
		leftOut = "has no hunk"
	}
	if header.isSubmodule {
		leftOut = "changes the commit of a submodule, whose files the diff does not hold"
	}

	if leftOut != "" {
		p.LeftOut.add(start.number, start.line(), leftOut)
		return nil
	}
	file.Text, file.StartsCommit = text.String(), p.startsCommit
	p.Files = append(p.Files, file)
	p.startsCommit = false
	return nil
}

func (p *parser) readHeader(file *File) header {
	h := header{isGit: p.at.startsWith(gitHeader)}
	if h.isGit {
		p.at = p.at.next()
	}
	for ; h.isGit; p.at = p.at.next() {
		line := p.at.line()
		match := extendedHeader.FindStringSubmatch(line)
		if match == nil {
			break
		}
		switch key := match[1]; key {
		case "copy from", "rename from", "rename old":
			file.Source, file.IsCopy = unquote(line[len(match[0]):]), key == "copy from"
		case "new file mode":
			h.creates = true
		case "deleted file mode":
			h.deletes = true
		}
		h.changes = h.changes || !strings.HasSuffix(match[1], "index")
		h.isSubmodule = h.isSubmodule || submoduleMode.MatchString(line)
	}
	if p.at.atNames() {
		h.hasNames = true
		p.at = p.at.next().next()
	}
	return h
}

// unquote reads a name, which git quotes as C does if it has unusual bytes.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}
