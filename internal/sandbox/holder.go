package sandbox

// Holder carries a policy inside a public type without making the policy public: embed it under an
// unexported alias, and only [PolicyOf] reaches it.
type Holder struct{ policy *Policy }

// Hold wraps a policy, which may be nil.
func Hold(p *Policy) Holder { return Holder{p} }

func (h Holder) held() *Policy { return h.policy }

// PolicyOf returns the policy of anything that embeds a [Holder].
func PolicyOf(h interface{ held() *Policy }) *Policy { return h.held() }
