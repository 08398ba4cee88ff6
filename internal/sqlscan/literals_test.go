package sqlscan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMask_HidesLiteralsAndComments(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT a1, "b 'c' 2" FROM t_3 WHERE x = ?`:      `SELECT a1, "b 'c' 2" FROM t_3 WHERE x = ?`,
		`'it''s', '', '\', '--', U&'\0041', x'0A', X''`:  `?, ?, ?, ?, ?, ?, ?`,
		`1, -2.5, .5, 5., 1e10, 1.5E-3, 0xFF, 1_000, 1x`: `?, -?, ?, ?, ?, ?, ?, ?, ?`,
		`DATE '2020-01-01' + INTERVAL '1' DAY, a[1].b`:   `DATE ? + INTERVAL ? DAY, a[?].b`,
		`AS $$ key = "secret" $$ x`:                      `AS ? x`,
		"a/* it's */b -- secret\r\nc -/**/- d":           "a b  \r\nc - - d",
		`a = 'secret, b = 2`:                             `a = ?`,
		`a = 'secret''`:                                  `a = ?`,
		`"a = 'secret'`:                                  `?`,
		`a /*/ secret`:                                   `a  `,
		"\uFEFF1":                                        "\uFEFF?",
	} {
		assert.Equal(t, want, Mask(sql), sql)
	}
}
