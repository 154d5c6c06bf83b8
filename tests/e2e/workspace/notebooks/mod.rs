//! Jupyter notebooks.

mod edit;
mod read;

use harness_test_support::Scratch;
use serde_json::{Value, json};

use crate::fixtures::with_workspace;

/// As Jupyter saves it, but for an escape and a number that writing it anew would change.
const NOTEBOOK: &str = r##"{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "title",
   "metadata": {},
   "source": "# Sales"
  },
  {
   "cell_type": "code",
   "execution_count": 3,
   "id": "load",
   "metadata": {},
   "outputs": [
    {
     "name": "stdout",
     "output_type": "stream",
     "text": [
      "total 7\n"
     ]
    }
   ],
   "source": [
    "# caf\u00e9\n",
    "path = \"C:\\\\data\"\n",
    "print(\"total\", 7)"
   ]
  }
 ],
 "metadata": {
  "language_info": {"name": "python"},
  "scale": 1.50e0
 },
 "nbformat": 4,
 "nbformat_minor": 5
}
"##;

fn with_notebook(text: &str) -> Scratch {
    let scratch = with_workspace();
    scratch.write("a.ipynb", text);
    scratch
}

fn notebook_of(cells: &[Value]) -> String {
    json!({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).to_string()
}

fn code_cell(source: &str, outputs: &[Value]) -> Value {
    json!({"cell_type": "code", "execution_count": null, "metadata": {}, "outputs": outputs, "source": source})
}
