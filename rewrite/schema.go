package rewrite

// scope is a container that the scanner enters. All others are skipped.
type scope uint8

const (
	inPage scope = iota
	inStats
	inError
	inData     // data, when it is an object
	inSegments // the only array
	inSegment
)

func (s scope) parent() scope {
	switch s {
	case inSegment:
		return inSegments
	case inSegments:
		return inData
	default:
		return inPage
	}
}

func (s scope) closer() byte {
	if s == inSegments {
		return ']'
	}
	return '}'
}

// field is what a value means to the gateway.
type field uint8

const (
	// Links, in the order of their Link values.
	fieldNext field = iota
	fieldInfo
	fieldPartialCancel
	fieldSegmentURI
	fieldAck

	fieldOther
	fieldData
	fieldSegments
	fieldSegment
	fieldID
	fieldStats
	fieldState
	fieldQueued
	fieldCPU
	fieldUpdateCount

	// The rest matter only on the last page.
	fieldError
	fieldElapsed
	fieldRows
	fieldBytes
	fieldPeakMemory
	fieldErrorName
	fieldErrorMessage
	fieldUpdateType

	fieldCount
)

func (f field) isLink() bool       { return f < fieldOther }
func (f field) isFact() bool       { return f >= fieldID }
func (f field) lastPageOnly() bool { return f >= fieldError }

// opens returns the scope that f's value is, if it starts with c.
func (f field) opens(c byte) (scope, bool) {
	switch f {
	case fieldStats:
		return inStats, c == '{'
	case fieldError:
		return inError, c == '{'
	case fieldData:
		return inData, c == '{'
	case fieldSegments:
		return inSegments, c == '['
	case fieldSegment:
		return inSegment, c == '{'
	default:
		return inPage, false
	}
}

type member struct {
	key   string
	field field
}

var members = [...][]member{
	inPage: {
		{"id", fieldID},
		{"infoUri", fieldInfo},
		{"partialCancelUri", fieldPartialCancel},
		{"nextUri", fieldNext},
		{"data", fieldData},
		{"stats", fieldStats},
		{"error", fieldError},
		{"updateType", fieldUpdateType},
		{"updateCount", fieldUpdateCount},
	},
	inStats: {
		{"state", fieldState},
		{"elapsedTimeMillis", fieldElapsed},
		{"queuedTimeMillis", fieldQueued},
		{"cpuTimeMillis", fieldCPU},
		{"processedRows", fieldRows},
		{"processedBytes", fieldBytes},
		{"peakMemoryBytes", fieldPeakMemory},
	},
	inError:   {{"errorName", fieldErrorName}, {"message", fieldErrorMessage}},
	inData:    {{"segments", fieldSegments}},
	inSegment: {{"uri", fieldSegmentURI}, {"ackUri", fieldAck}},
}

// maxKey bounds the keys in members as a page may spell them: quoted, and with
// every letter escaped.
const maxKey = len(`""`) + len("elapsedTimeMillis")*len(`\u0000`)

func (s scope) field(key []byte) field {
	for _, m := range members[s] {
		if m.key == string(key) {
			return m.field
		}
	}
	return fieldOther
}
