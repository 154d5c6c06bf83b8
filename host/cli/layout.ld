/* Linux maps code 64 KiB at a time, so a function that runs costs the memory of its neighbours too.
   This takes two kinds out from between the others. */
SECTIONS {
  .text.grouped : {
    /* What most runs never call. */
    *(.text.*aws_*)
    *(.text.*zbus* .text.*zvariant*)
    *(.text.*cranelift* .text.*regalloc2* .text.*wasmparser*)
    *(.text.*rmcp* .text.*agent_client_protocol* .text.*serde_with*)
    *(.text.*ratatui* .text.*axum*)
    /* Generic code that all crates share, whose one copy lies with whichever came first. */
    *(.text.*drop_in_place*)
    *(.text.*alloc*)
  }
}
INSERT AFTER .text;
