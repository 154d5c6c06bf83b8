pub(crate) async fn hosts(_: harness_jail::Spec) -> Vec<String> {
    Vec::new()
}
