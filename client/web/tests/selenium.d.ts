// The published types know this module only under a name that Node's `import` does not find.
declare module 'selenium-webdriver/remote/index.js' {
  export * from 'selenium-webdriver/remote'
}
