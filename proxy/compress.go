package proxy

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// minCompressed is the size below which a page is not worth compressing.
const minCompressed = 8 << 10

// encoder is a content encoding. The nil encoder is identity.
type encoder struct {
	name string
	pool sync.Pool // of *compressor
}

type resettable interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compressor gathers its many small writes into large chunks.
type compressor struct {
	resettable
	out *bufio.Writer
}

type encoders struct{ zstd, gzip *encoder }

func newEncoders() *encoders {
	return &encoders{
		zstd: newEncoder("zstd", func() (resettable, error) {
			return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10))
		}),
		gzip: newEncoder("gzip", func() (resettable, error) { return gzip.NewWriterLevel(nil, gzip.BestSpeed) }),
	}
}

func newEncoder(name string, create func() (resettable, error)) *encoder {
	e := &encoder{name: name}
	e.pool.New = func() any {
		w, err := create()
		if err != nil {
			panic(err) // the options are constants
		}
		return &compressor{resettable: w, out: bufio.NewWriterSize(nil, 64<<10)}
	}
	return e
}

// chooseEncoder picks the best encoding that the client accepts, and announces it.
func (c *call) chooseEncoder(small bool) *encoder {
	if small || !c.cfg.Compression {
		return nil
	}
	offer := c.header("Accept-Encoding")
	for _, e := range [...]*encoder{c.encoders.zstd, c.encoders.gzip} {
		if accepts(offer, e.name) {
			c.http.Response.Header.SetContentEncoding(e.name)
			c.http.Response.Header.Add("Vary", "Accept-Encoding")
			return e
		}
	}
	return nil
}

func accepts(offer, encoding string) bool {
	for item := range strings.SplitSeq(strings.ToLower(offer), ",") {
		name, weight, _ := strings.Cut(item, ";")
		if strings.TrimSpace(name) == encoding {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}

// encode writes page to w and returns its uncompressed size. After an error the
// encoded stream is left unfinished.
func (e *encoder) encode(w io.Writer, page io.WriterTo) (int64, error) {
	if e == nil {
		return page.WriteTo(w)
	}
	z := e.pool.Get().(*compressor)
	defer e.pool.Put(z)
	defer z.out.Reset(nil)
	z.out.Reset(w)
	z.Reset(z.out)
	size, err := page.WriteTo(z)
	if err == nil {
		err = z.Close()
	}
	if err == nil {
		err = z.out.Flush()
	}
	return size, err
}
