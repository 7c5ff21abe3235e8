package charts

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"go.yaml.in/yaml/v3"
)

// A YAML parser takes twenty times the size of its input, so an index is decoded in pieces as it arrives.
const (
	pieceSize = 1 << 20
	// maxPiece bounds a piece that has no place at which to cut it.
	maxPiece = 4 << 20
)

var (
	errNoIndex = errors.New("it is not the index of a Helm repository")
	errLayout  = fmt.Errorf("it is larger than %d MiB, and is not laid out as Helm writes an index", pieceSize>>20)

	// decoding lets one piece be decoded at a time, however many indexes are arriving.
	decoding sync.Mutex
)

// index has the versions of a Helm repository's charts, by their names.
type index map[string][]indexEntry

// indexEntry is the part of a version's entry that we keep. The cache stores it, so a change needs a new recordFormat.
type indexEntry struct {
	Version string   `json:"version" yaml:"version"`
	Type    string   `json:"type"    yaml:"type"`
	Digest  string   `json:"digest" yaml:"digest"`
	Created string   `json:"created" yaml:"created"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

// readIndex decodes an index.yaml, which may be JSON.
func readIndex(body io.Reader) (index, error) {
	buffered := bufio.NewReaderSize(body, pieceSize)
	head, err := buffered.Peek(pieceSize)
	isWhole := errors.Is(err, io.EOF)
	if err != nil && !isWhole {
		return nil, err
	}
	read := readYAMLIndex
	if bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) && (!isWhole || json.Valid(head)) {
		read = readJSONIndex
	}
	listed, err := read(buffered)
	if err == nil && listed == nil {
		return nil, errNoIndex
	}
	return listed, err
}

// readYAMLIndex cuts the text before a chart or a version, and decodes each piece as an index of its own.
// A cut in the wrong place, as within a quoted text, leaves a piece that is no YAML. So no version is lost in silence.
func readYAMLIndex(body *bufio.Reader) (listed index, err error) {
	var piece []byte
	var place outline
	decode := func() error {
		decoding.Lock()
		defer decoding.Unlock()
		var part struct {
			Entries index `yaml:"entries"`
		}
		if err := yaml.Unmarshal(piece, &part); err != nil {
			return errNoIndex
		}
		if listed == nil && part.Entries != nil {
			listed = index{}
		}
		for name, versions := range part.Entries {
			listed[name] = append(listed[name], versions...)
		}
		return nil
	}
	wasCut := false
	for isLast := false; !isLast; {
		line, err := body.ReadSlice('\n')
		isLast = errors.Is(err, io.EOF)
		switch {
		case errors.Is(err, bufio.ErrBufferFull) || len(piece) > maxPiece:
			return nil, errLayout
		case err != nil && !isLast:
			return nil, err
		}
		heading := place.advance(line)
		if heading != nil && len(piece) >= pieceSize {
			if err := decode(); err != nil {
				return nil, errLayout
			}
			piece, wasCut = append(piece[:0], heading...), true
		}
		piece = append(piece, line...)
	}
	err = decode()
	if err != nil && wasCut {
		return nil, errLayout
	}
	return listed, err
}

// outline follows the lines of an index in YAML's block style.
type outline struct {
	inEntries bool
	// chartIndent is that of the charts' names, and versionIndent that of the dashes of the present chart. Each is 0 until it is seen.
	chartIndent, versionIndent int
	// toChart has the lines that lead to the present chart's list.
	toChart []byte
}

// advance takes the next line. If a piece can start with that, it returns the lines that must go before it.
func (o *outline) advance(line []byte) (heading []byte) {
	const entries = "entries:\n"
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	content = bytes.TrimSpace(content)
	isItem := bytes.HasPrefix(content, []byte("- ")) || string(content) == "-"
	switch {
	case len(content) == 0 || content[0] == '#':
	case indent == 0:
		*o = outline{inEntries: string(content)+"\n" == entries}
	case !o.inEntries:
	case o.chartIndent == 0:
		o.chartIndent, o.toChart = indent, append([]byte(entries), line...)
	case indent == o.chartIndent && !isItem:
		o.versionIndent, o.toChart = 0, append([]byte(entries), line...)
		return []byte(entries)
	case isItem && o.versionIndent == 0:
		o.versionIndent = indent
	case isItem && indent == o.versionIndent:
		return o.toChart
	}
	return nil
}

// readJSONIndex decodes one version at a time.
func readJSONIndex(body *bufio.Reader) (listed index, err error) {
	stream := json.NewDecoder(body)
	readVersions := func(name string) error {
		return eachIn(stream, '[', func(string) error {
			var entry indexEntry
			err := stream.Decode(&entry)
			listed[name] = append(listed[name], entry)
			return err
		})
	}
	err = eachIn(stream, '{', func(key string) error {
		if key != "entries" {
			return stream.Decode(new(json.RawMessage))
		}
		listed = index{}
		return eachIn(stream, '{', readVersions)
	})
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isType := errors.AsType[*json.UnmarshalTypeError](err)
	if isSyntax || isType { // their messages quote the server
		return nil, errNoIndex
	}
	return listed, err
}

// eachIn reads an object or an array, or a null. The function is given each key, or "", and must read the value.
func eachIn(stream *json.Decoder, opening json.Delim, readValue func(key string) error) error {
	token, err := stream.Token()
	if err != nil || token == nil {
		return err
	} else if token != opening {
		return errNoIndex
	}
	for stream.More() {
		var key string
		if opening == '{' {
			token, err := stream.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string)
		}
		if err := readValue(key); err != nil {
			return err
		}
	}
	_, err = stream.Token()
	return err
}
