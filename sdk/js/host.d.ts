// The types of those functions of `wit/` that the SDK calls.

declare module "harness:tools/context@1.0.0" {
  export function settings(): string;
  export function getState(key: string): string | undefined;
  export function setState(key: string, value: string | undefined): void;
  export function saveArtifact(name: string, data: Uint8Array): string;
  export function reportProgress(message: string): void;
}

declare module "harness:tools/files@1.0.0" {
  export function read(path: string, offset: bigint, length: bigint): Uint8Array;
}
