package qmp

import "testing"

func TestSetIf(t *testing.T) {
	h := newHost(t, "lamp,id=a", "lamp,id=b")
	for _, c := range []struct{ property, rest, reply, value string }{
		{"fade", "'was':'5s','text':'2s'", "false", "'1s'"},
		{"fade", "'was':'1s','text':'2s'", "true", "'2s'"},
		{"fade", "'was':'2s','text':'soon'", "GenericError", "'2s'"},
		{"fade", "'was':'1s'", "false", "'2s'"},
		{"fade", "'was':'2s'", "true", "'1s'"},
		{"next", "'was':'/objects/b','text':'b'", "false", "''"},
		{"next", "'was':'','text':'b'", "true", "'/objects/b'"},
		{"next", "'was':'/objects/b','text':'c'", "DeviceNotFound", "'/objects/b'"},
		{"bulb", "'was':'','text':'b'", "read-only", "''"},
		{"key", "'was':'hush','text':'guessed'", "secret", "secret"},
	} {
		target := "{'path':'a','property':'" + c.property + "'"
		h.expect("kin-set-if", target+","+c.rest+"}", c.reply)
		h.expect("qom-get", target+"}", c.value)
	}
}
