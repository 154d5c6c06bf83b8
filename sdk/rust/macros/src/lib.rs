//! The `#[tool]` attribute. Use it through `harness-sdk`, which documents it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, FnArg, Ident, ItemFn, Lit, Pat, parse_macro_input};

/// Turns a documented function into a tool.
#[proc_macro_attribute]
pub fn tool(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let mut hints = Vec::new();
    let hint_parser = syn::meta::parser(|option| {
        if option.path.is_ident("read_only") {
            hints.push("read-only");
        } else if option.path.is_ident("opt_in") {
            hints.push("opt-in");
        } else {
            return Err(option.error("expected `read_only` or `opt_in`"));
        }
        Ok(())
    });
    parse_macro_input!(options with hint_parser);
    let function = parse_macro_input!(item as ItemFn);
    expand(function, &hints).unwrap_or_else(Error::into_compile_error).into()
}

/// Emits the function, and a struct of the same name that describes it. Types and functions have
/// separate namespaces, so one `use` brings both into scope.
fn expand(mut function: ItemFn, hints: &[&str]) -> syn::Result<TokenStream> {
    let ident = function.sig.ident.clone();
    let visibility = function.vis.clone();
    let name = ident.unraw().to_string();
    let description = doc_comment(&function.attrs);
    if description.trim().is_empty() {
        return Err(Error::new_spanned(
            ident,
            "add a doc comment: it tells the model what the tool does",
        ));
    }
    let (names, fields): (Vec<_>, Vec<_>) =
        function.sig.inputs.iter_mut().map(take_parameter).collect::<syn::Result<_>>()?;

    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types, reason = "named after its function")]
        #[derive(Debug)]
        #visibility struct #ident {}

        const _: () = {
            use ::harness_sdk::__private as __sdk;

            #[derive(__sdk::serde::Deserialize, __sdk::schemars::JsonSchema)]
            #[serde(crate = "::harness_sdk::__private::serde", deny_unknown_fields)]
            #[schemars(crate = "::harness_sdk::__private::schemars")]
            struct __Arguments { #(#fields),* }

            impl #ident {
                #visibility const TOOL: __sdk::Tool = __sdk::Tool {
                    name: #name,
                    description: #description,
                    hints: &[#(#hints),*],
                    parameters: __sdk::schema_of::<__Arguments>,
                    call: |__json| {
                        let __Arguments { #(#names),* } = __sdk::parse_arguments(__json)?;
                        ::harness_sdk::IntoOutput::into_output(#ident(#(#names),*))
                    },
                };
            }
        };
    })
}

/// Makes a struct field of a parameter and moves its attributes there, since Rust allows no doc
/// comment on a parameter.
fn take_parameter(input: &mut FnArg) -> syn::Result<(Ident, TokenStream)> {
    let FnArg::Typed(parameter) = input else {
        return Err(Error::new_spanned(input, "a tool is a free function and takes no `self`"));
    };
    let Pat::Ident(pattern) = &*parameter.pat else {
        return Err(Error::new_spanned(&parameter.pat, "give the parameter a plain name"));
    };
    let attributes = std::mem::take(&mut parameter.attrs);
    let (name, ty) = (&pattern.ident, &parameter.ty);
    Ok((name.clone(), quote! { #(#attributes)* #name: #ty }))
}

fn doc_comment(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(
        |attribute| match &attribute.meta.require_name_value().ok()?.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
    );
    lines.collect::<Vec<_>>().join("\n")
}
