"""Two things in the browser for which Streamlit has no setting."""

import streamlit as st

_SCRIPT = r"""<script>
if (!window.survcoreLabels) {
  // Screen readers are given a label's Markdown. This takes out our bold, and the fences of `text.literal`.
  window.survcoreLabels = new MutationObserver(() => {
    for (const element of document.querySelectorAll('[aria-label*="` "], [aria-label^="**"]')) {
      const label = element.getAttribute("aria-label");
      if (label === element.survcoreSpoken) continue;
      element.survcoreSpoken = label.replace(/(`+) (.*?) \1(?!`)|\*\*/g, "$2");
      element.setAttribute("aria-label", element.survcoreSpoken);
    }
  });
  window.survcoreLabels.observe(document.body, {subtree: true, childList: true, attributeFilter: ["aria-label"]});
  // A sample far down the list would otherwise open at the foot of its page.
  document.addEventListener("click", ({target}) => {
    if (target.closest('[class*="st-key-sample-"] button')) target.closest('[data-testid="stMain"]').scrollTo(0, 0);
  });
}
</script>"""


def add_page_script() -> None:
    with st.container(key="page-script"):
        st.html(_SCRIPT, unsafe_allow_javascript=True)
