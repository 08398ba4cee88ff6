package admin

import "net/http"

// backend is a cluster as trino-gateway's API shows it.
type backend struct {
	Name         string `json:"name"`
	ProxyTo      string `json:"proxyTo"`
	Active       bool   `json:"active"` // the operator's intent, not health
	RoutingGroup string `json:"routingGroup"`
	ExternalURL  string `json:"externalUrl"`
}

func (a *api) listBackends(onlyActive bool) endpoint {
	return func(w http.ResponseWriter, r *http.Request) *problem {
		_ = a.Fleet.Sync(r.Context()) // in an outage, the drains last heard of still apply
		backends := []backend{}
		for _, c := range a.Router.Clusters() {
			if conf, active := c.Config(), !c.Status().Drained; active || !onlyActive {
				backends = append(backends, backend{Name: conf.Name, ProxyTo: conf.URL, Active: active, RoutingGroup: conf.Group, ExternalURL: conf.URL})
			}
		}
		answer(w, http.StatusOK, backends)
		return nil
	}
}

// changeBackend answers 200 with no body, which is all that scripts accept.
func (a *api) changeBackend(action string) endpoint {
	return func(_ http.ResponseWriter, r *http.Request) *problem {
		_, p := a.setDrained(r, action)
		return p
	}
}

func refuseBackendEdit(w http.ResponseWriter, _ *http.Request) *problem {
	w.Header().Set("Allow", "")
	return problemf(http.StatusMethodNotAllowed, "configured_by_file", "Clusters come only from the configuration file. Edit its clusters key; the gateway reloads it by itself.")
}
