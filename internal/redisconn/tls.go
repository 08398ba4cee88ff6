package redisconn

import (
	"crypto/tls"
	"errors"

	"github.com/presto-gateway/gateway/internal/config"
)

func loadTLS(config.ClientTLS) (*tls.Config, error) { return nil, errors.ErrUnsupported }
