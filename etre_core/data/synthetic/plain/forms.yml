# Sentences whose words fix the order of their events, all written by a language model. A happens first, then B, then C.
#
#   {A}               a clause in the past tense, such as "the nurse opened the gate"
#   {A:had just en}   with these words before the verb, whose form comes last: base, s, ed, en or ing
#   {A:noun}          "the election"
#   {a}, {a:ing}      without a subject. {who} is the subject that such clauses share.
#   {span}            "two days"
#   (this|that|)      one of these, or nothing
#
# Every form has sentences in both orders. The forms under `dev` and `test` are never trained on.
train:
  after:
    - "{B} (|||shortly |soon |just |only |right |long |not long |{span} )after ({A}|{A}|{A:had en})."
    - "(|||shortly |soon |just |right |not long |{span} )after ({A}|{A}|{A:had en}), {B}."
  before:
    - "({A}|{A}|{A:had en}) (|||shortly |just |long |well |moments |{span} )before {B}."
    - "(|||shortly |just |long |even |{span} )before {B}, ({A}|{A}|{A:had en})."
  after, with one subject:
    - "{who} {b} (|shortly |{span} )after ({a:ing}|{a:ing}|{a:having en})."
    - "(after|after|on|upon|soon after) {a:ing}, {who} {b}."
  before, with one subject:
    - "{who} {a} (|just |{span} )before {b:ing}."
    - "(|just |shortly )before {b:ing}, {who} {a}."
  after a noun:
    - "{B} (after|after|following|soon after|{span} after) {A:noun}."
    - "(after|after|following|soon after|{span} after) {A:noun}(,|) {B}."
  before a noun:
    - "{A} (before|before|just before|{span} before|on the eve of|in the run-up to) {B:noun}."
    - "(before|before|just before|{span} before|on the eve of|in the run-up to) {B:noun}, {A}."
  two nouns:
    - "{A:noun} (preceded|came before|took place before|was followed by|led to|happened earlier than) {B:noun}."
    - "{B:noun} (followed|came after|took place after|was preceded by|resulted from|happened later than) {A:noun}."
  after, in the future:
    - "{B:will base} (after|once|when|soon after) ({A:s}|{A:has en})."
    - "(after|once|when|soon after) ({A:s}|{A:has en}), {B:will base}."
  before, in the future:
    - "({A:will base}|{A:must base}|{A:is due to base}) before {B:s}."
    - "before {B:s}, ({A:will base}|{A:must base}|{A:is due to base})."
  instructions:
    - "({a:base} before|{a:base}, and only then|first {a:base}, then) you {b:base}."
    - "{a:base}(, then| and then|. Then|. Next,) {b:base}."
    - "(after|once) you ({a:base}|{a:have en}), {b:base}."
    - "{b:base} (after|once|only after) you ({a:base}|{a:have en})."
    - "before (you {b:base}|{b:ing}), {a:base}."
  once:
    - "{B} (once|immediately after|only when) ({A}|{A:had en})."
    - "(once|immediately after|when) {A:had en}, {B}."
    - "once {A}, {B}."
  by the time:
    - "({A:had en}|{A:had already en}) (by the time|when) {B}."
    - "(by the time|when) {B}, ({A:had en}|{A:had already en})."
  until:
    - "{B:did not base} until (|after )({A}|{A:had en})."
    - "it was (not until|only after) ({A}|{A:had en}) that {B}."
  since:
    - "{B:has en} (|twice )since {A}."
    - "(in the time |)since {A}, {B:has en}."
  cause:
    - "{B} because ({A}|{A:had en})."
    - "because ({A}|{A:had en}), {B}."
    - "{A}(, so|, and so|. As a result,|, which is why) {B}."
    - "{B} (because of|as a result of|in response to) {A:noun}."
  then and first:
    - "{A}(, and then| and then|, then|. Then|; then|. Next,|. Only then|. Finally,) {B}."
    - "first(,|) {A}(, and then|, then|. Then|. Next,|. Second,) {B}."
    - "{who} {a}(, then| and then| and later|, and afterwards) {b}."
    - "{B}(, but first|. But first,|. First, though,|, but not before|, but only after) ({A}|{A:had en})."
  later and earlier:
    - "{A}(. Later,|. Later|. {span} later,|, and {span} later|. Later that day,|. Much later,|; later,) {B}."
    - "{A}(.|, and) ({B:later ed}|{B} {span} later|{B} later)."
    - "{B}(. Earlier,|. {span} earlier,|. Earlier that day,|. Much earlier,|; earlier,) ({A}|{A:had en})."
    - "{B}(.|, but|;) ({A:had earlier en}|{A} {span} earlier|{A:had en} {span} earlier|{A} earlier)."
  afterwards and previously:
    - "{A}(. Afterwards,|. Afterward,|. After that,|. Soon after,|. After this,|, after which|. Following that,) {B}."
    - "{A}(.|, and) ({B} afterwards|{B:eventually ed}|{B:then ed}|{B} after that)."
    - "{B}(. Previously,|. Before that,|. Before this,|. {span} before,|, before which|. Until then,) {A:had en}."
    - "{B}(. Previously,|. Before that,|. {span} before that,) {A}."
    - "{B}(.|;) ({A:had previously en}|{A:previously ed}|{A} before that|{A} {span} previously)."
  the next day and the day before:
    - "{A}. the (next|following) (day|morning|week|month|year|spring)(,|) {B}."
    - "{A}(.|, and) {B} the (next day|next morning|following week|following year|day after|year after)."
    - "{B}. the (previous day|day before|night before|previous week|year before|previous year), ({A}|{A:had en})."
    - "{B}(.|;) ({A}|{A:had en}) the (previous day|day before|night before|previous evening|week before|previous year)."
  this came after:
    - "{B}. (this|that|it|the move) (came|happened|was) (|{span} )after {A}."
    - "{B}. (this|that|it|the move) followed {A:noun}."
    - "{A}. (this|that|it|the move) (came|happened|was) (|{span} )before {B}."
  past perfect:
    - "({A:had en}|{A:had already en}|{A:had just en})(, and now|, but|, so|. Now) {B}."
    - "{B}(.|, although|, but|;) ({A:had en}|{A:had already en}|{A:had just en})."
    - "{who}, who {a:had en}, {b}."
    - "{a:having en}, {who} {b}."
    - "{who} {b}, {a:having en}."
  past and future:
    - "({A}|{A:has en})(, and|.|, but|;) ({B:will base}|{B:will soon base}|{B:is going to base}|{B:is expected to base})."
    - "({B:will base}|{B:will soon base}|{B:is going to base}|{B:is expected to base})(.|, but|;) ({A}|{A:has already en})."
  present and another tense:
    - "{A}(, and now|. Now|. Today) {B:is ing}."
    - "{B:is now ing}(.|;) {A} (last week|{span} ago|yesterday)."
    - "{A:is ing} (now|at the moment|)(, and|.) {B:will base} (later|next week|tomorrow|soon)."
    - "{B:will base} (later|next week|tomorrow|soon)(.|, but) (for now|right now|at present), {A:is ing}."
  interruption:
    - "{A:was ing} when {B}."
    - "(while|as) {A:was ing}, {B}."
    - "{B} (while|as) {A:was ing}."
    - "when {B}, {A:was already ing}."
dev:
  ahead of:
    - "{A} (|{span} )ahead of {B:noun}."
    - "(|{span} )ahead of {B:noun}, {A}."
  thereafter and before then:
    - "{A}. (thereafter|shortly thereafter), {B}."
    - "{B}. (before then|some time before), {A}."
  the moment:
    - "{B} the moment {A}."
    - "the moment {A}, {B}."
test:
  prior to:
    - "({A} prior to {B:noun}|{who} {a} prior to {b:ing})."
    - "prior to ({B:noun}, {A}|{b:ing}, {who} {a})."
  subsequently and beforehand:
    - "{A}. (subsequently, {B}|{B:subsequently ed})."
    - "{B}. (beforehand, {A}|{A} beforehand)."
  in the wake of:
    - "{B} in the wake of {A:noun}."
    - "in the wake of {A:noun}, {B}."
  as soon as:
    - "{B} as soon as {A}."
    - "as soon as {A}, {B}."
# Trained on and never scored. With three events, a connective must be tied to the right two.
three:
  - "{B} after {A}(, and then|. Then|. Later,|, and later) {C}."
  - "after {A}, {B}(, and then|. Afterwards,|. {span} later,| before) {C}."
  - "{C} after {B}. (earlier|before that|previously), ({A}|{A:had en})."
  - "before {C}, {B}. ({A:had en} {span} earlier|{A} before that)."
  - "{B} (after {A} and before {C}|before {C} but after {A})."
  - "before {C}, {who} {a} and then {b}."
  - "{who} {c} after {a:ing} and then {b:ing}."
  - "{C:will base}. ({B} after {A}|before {B}, {A}|{A} before {B})."
  - "{B}(. Earlier,|. The day before,) {A:had en}. {C:will base} (next week|tomorrow|soon)."
  - "first {A}, then {B}, and (finally|last of all) {C}."
  - "{C}. (earlier|{span} before), ({A} and then {B}|{B} after {A})."
  - "{A}. (later|the next day), ({C} after {B}|before {C}, {B}|{B} before {C})."
# Trained on and never scored: A and B start together.
together:
  - "{A} (at the same moment as|at the same time as|at the very instant that) {B}."
  - "{A}. (at the same moment|at that very instant|simultaneously|at exactly the same time), {B}."
