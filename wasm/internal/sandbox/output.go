package sandbox

// maxOutput is how much of what a guest prints during one call is kept.
const maxOutput = 64 << 10

// output keeps the end of what the guest has printed, which is the only place
// where Go's runtime says why it gave up.
type output struct{ text []byte }

func (o *output) Write(p []byte) (int, error) {
	o.text = append(o.text, p[max(0, len(p)-maxOutput):]...)
	if len(o.text) > 2*maxOutput {
		o.text = append(o.text[:0], o.text[len(o.text)-maxOutput:]...)
	}
	return len(p), nil
}

func (o *output) take() string {
	text := string(o.text[max(0, len(o.text)-maxOutput):])
	o.text = nil
	return text
}
