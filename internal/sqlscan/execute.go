package sqlscan

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// execute moves from an EXECUTE to the text that it runs, if that is known.
func (s *scanner) execute() bool {
	var text string
	var ok bool
	if s.at("IMMEDIATE") && s.peek().kind == stringLiteral {
		s.next()
		text, ok = s.acceptString()
	} else {
		text, ok = s.preparedText(s.acceptIdentifier())
	}
	s.parameters = lexer{}
	if s.accept("USING") {
		s.parameters = s.lexer
		s.queries(false)
	}
	if !ok || !s.enter(text) {
		return false
	}
	s.result.Prepared = text
	return true
}

// enter continues the scan in another text, unless that has happened too often.
func (s *scanner) enter(text string) bool {
	if s.executeDepth == maxExecuteDepth {
		s.result.Truncated = true
		return false
	}
	s.executeDepth++
	s.lexer = newLexer(text)
	return true
}

func (s *scanner) preparedText(statementName string) (string, bool) {
	if s.prepared == nil || statementName == "" {
		return "", false
	}
	text, ok := s.prepared(statementName)
	encoded, compressed := strings.CutPrefix(text, "$zstd:")
	if !ok || !compressed {
		return text, ok
	}
	text, err := decompress(encoded)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		s.result.Truncated = true
	}
	return text, err == nil
}

// decompress undoes Trino's encoding of a long prepared statement: zstd, then
// URL-safe base64, whose padding Trino writes but does not require.
func decompress(encoded string) (string, error) {
	frame, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return "", err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxPreparedBytes))
	if err != nil {
		return "", err
	}
	defer decoder.Close()
	text, err := decoder.DecodeAll(frame, nil)
	if err != nil {
		return "", err
	}
	return string(text), nil
}
