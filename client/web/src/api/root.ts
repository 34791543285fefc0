/** Where the page was loaded from, which is the server's address. A proxy may have given it a path. */
export const ROOT_URL = new URL('./', location.href)
