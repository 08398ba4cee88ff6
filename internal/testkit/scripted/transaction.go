package scripted

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
)

var transactionSyntax = regexp.MustCompile(`(?i)^(START TRANSACTION|COMMIT|ROLLBACK)\b`)

const begin, commit, rollback = "START TRANSACTION", "COMMIT", "ROLLBACK"

type transaction struct{ aborted bool }

// OpenTransactions returns how many transactions have begun and not ended.
func (c *Coordinator) OpenTransactions() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.transactions)
}

// ForgetTransactions drops all transactions, as the idle timeout would.
func (c *Coordinator) ForgetTransactions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.transactions)
}

// transactionOf returns the query's transaction verb and transaction id. Either may be empty.
func transactionOf(q *query) (verb, id string) {
	id = q.Header.Get(q.Engine.Header("Transaction-Id"))
	if strings.EqualFold(id, "NONE") {
		id = ""
	}
	return strings.ToUpper(transactionSyntax.FindString(q.SQL)), id
}

// transactionRefusal returns why a query may not run, if its transaction is the reason. It needs the mutex.
func (c *Coordinator) transactionRefusal(q *query) *Error {
	verb, id := transactionOf(q)
	open := c.transactions[id]
	switch {
	case verb == begin && q.Header.Get(q.Engine.Header("Transaction-Id")) == "":
		return &Error{Name: "INCOMPATIBLE_CLIENT", Code: 27, Message: "Client does not support transactions"}
	case id == "" && (verb == commit || verb == rollback):
		return &Error{Name: "NOT_IN_TRANSACTION", Code: 21, Message: "No transaction in progress"}
	case id == "" || verb == rollback:
		return nil
	case open == nil:
		return &Error{Name: "UNKNOWN_TRANSACTION", Code: 20, Message: "Unknown transaction ID: " + id + ". Possibly expired? Commands ignored until end of transaction block"}
	case open.aborted:
		return &Error{Name: "TRANSACTION_ALREADY_ABORTED", Code: 22, Message: "Current transaction is aborted, commands ignored until end of transaction block"}
	case verb == begin:
		return &Error{Name: "NOT_SUPPORTED", Code: 13, Message: "Nested transactions not supported"}
	}
	return nil
}

// settleTransaction applies an ended query to its transaction. It needs the mutex.
func (c *Coordinator) settleTransaction(q *query) {
	verb, id := transactionOf(q)
	open := c.transactions[id]
	switch {
	case verb == begin && q.failure == nil:
		id = newUUID()
		c.transactions[id] = &transaction{}
		q.endHeader.Set(q.Engine.Header("Started-Transaction-Id"), id)
	case !q.polled || id == "":
	case verb == rollback || verb == commit && open != nil:
		delete(c.transactions, id)
		// Trino usually reports a failed COMMIT on the queued URL, which carries no session headers.
		if q.Engine == Presto || q.failure == nil {
			q.endHeader.Set(q.Engine.Header("Clear-Transaction-Id"), "true")
		}
	case open != nil && q.failure != nil:
		open.aborted = true
	}
}

func newUUID() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
