package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Query is a submitted statement and what has arrived of its result.
type Query struct {
	// Last is the latest page.
	Last *Response
	// Columns and Rows collect those of all pages so far.
	Columns []Column
	Rows    [][]any

	client *Client
}

// Run submits a statement and polls it to its end. A failed query gives a *QueryError.
// The query is nil only if the submission failed.
func (c *Client) Run(ctx context.Context, sql string) (*Query, error) {
	query, err := c.Submit(ctx, sql)
	if err != nil {
		return nil, err
	}
	return query, query.Finish(ctx)
}

// Submit posts a statement and does not poll it. A status other than 200 gives a *StatusError.
func (c *Client) Submit(ctx context.Context, sql string) (*Query, error) {
	response, err := c.Do(ctx, http.MethodPost, "/v1/statement", sql)
	if err != nil {
		return nil, err
	}
	if err := response.decodePage(); err != nil {
		return nil, err
	}
	query := &Query{client: c}
	query.accept(response)
	return query, nil
}

// Poll fetches the page at any URI, such as an earlier one. A status other than 200 gives
// the response and a *StatusError.
func (c *Client) Poll(ctx context.Context, uri string) (*Response, error) {
	response, err := c.Do(ctx, http.MethodGet, uri, "")
	if err != nil {
		return response, err
	}
	return response, response.decodePage()
}

// ID returns the query id on the latest page.
func (q *Query) ID() string { return q.Last.Page.ID }

// NextURI returns the URI of the next poll.
func (q *Query) NextURI() string { return q.Last.Page.NextURI }

// Done reports whether the last page has arrived.
func (q *Query) Done() bool { return q.NextURI() == "" }

// Value returns the first column of the first row as text, or "" if there is no row.
func (q *Query) Value() string {
	if len(q.Rows) == 0 {
		return ""
	}
	return fmt.Sprint(q.Rows[0][0])
}

// Next polls once. After an error the query is unchanged, so the poll can be repeated.
// A page that reports a failed query is not an error here.
func (q *Query) Next(ctx context.Context) (*Response, error) {
	if q.Done() {
		return nil, errors.New("the query has no next page")
	}
	response, err := q.client.Poll(ctx, q.NextURI())
	if err == nil {
		q.accept(response)
	}
	return response, err
}

// Until polls until the latest page meets the condition. It is an error if the query ends first.
func (q *Query) Until(ctx context.Context, condition func(Page) bool) error {
	for !condition(q.Last.Page) {
		if q.Done() {
			return fmt.Errorf("the query ended first: %.1000s", q.Last.Body)
		}
		if _, err := q.Next(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Finish polls to the last page. A failed query gives a *QueryError.
func (q *Query) Finish(ctx context.Context) error {
	if err := q.Until(ctx, func(page Page) bool { return page.NextURI == "" }); err != nil {
		return err
	}
	if failure := q.Last.Page.Error; failure != nil {
		return failure
	}
	return nil
}

// Head sends HEAD to the next URI, as a heartbeat does.
func (q *Query) Head(ctx context.Context) (*Response, error) {
	return q.client.Do(ctx, http.MethodHead, q.NextURI(), "")
}

// Cancel sends DELETE to the next URI.
func (q *Query) Cancel(ctx context.Context) (*Response, error) {
	return q.client.Do(ctx, http.MethodDelete, q.NextURI(), "")
}

func (q *Query) accept(response *Response) {
	q.Last = response
	q.Rows = append(q.Rows, response.Page.Rows...)
	if response.Page.Columns != nil {
		q.Columns = response.Page.Columns
	}
}

// ErrorName returns the errorName of a failed query's error, "" for nil, and the text of any other error.
func ErrorName(err error) string {
	if failure, ok := errors.AsType[*QueryError](err); ok {
		return failure.Name
	}
	if err != nil {
		return err.Error()
	}
	return ""
}
